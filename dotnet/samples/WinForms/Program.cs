using System.Windows.Forms;

namespace WinForms;

internal static class Program
{
    public static string Asset(string name) => Path.Combine(AppContext.BaseDirectory, "assets", name);

    [STAThread]
    private static void Main(string[] args)
    {
        Application.EnableVisualStyles();
        Application.SetCompatibleTextRenderingDefault(false);

        using var finder = new DefectFinder(Asset("defects.onnx"));
        using var form = new MainForm(finder);
        form.Shown += async (_, _) => await form.OpenAsync(args.FirstOrDefault() ?? Asset("sample.png"));
        Application.Run(form);
    }
}
