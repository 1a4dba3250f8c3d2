using System.Windows.Forms;

namespace WinForms.Tests;

/// <summary>Opens the window as the sample does, and runs the named case of <see cref="WindowCases"/> in it.</summary>
internal static class Runner
{
    [STAThread]
    private static void Main(string[] args)
    {
        Application.SetUnhandledExceptionMode(UnhandledExceptionMode.ThrowException);
        Task? outcome = null;
        using (var finder = new DefectFinder(Program.Asset("defects.onnx")))
        using (var form = new MainForm(finder))
        {
            form.Shown += async (_, _) =>
            {
                outcome = (Task)typeof(WindowCases).GetMethod(args[0]).Invoke(null, [form]);
                await Task.WhenAny(outcome);
                Application.ExitThread();
            };

            // With no main form, the loop outlasts the window, and so delivers what a run posts after it has closed.
            form.Show();
            Application.Run();
        }

        (outcome ?? throw new InvalidOperationException("The window was never shown.")).Wait();
        Console.WriteLine($"ok {args[0]}");
    }
}
