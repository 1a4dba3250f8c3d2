using System.Diagnostics;

namespace Kiln.Tests;

/// <summary>What another .NET program did.</summary>
internal sealed record Child(int ExitCode, string Output, string Error)
{
    public static Child Run(string assembly, string workingDirectory, params string[] args)
    {
        var start = new ProcessStartInfo(Environment.ProcessPath!, [assembly, .. args])
        {
            WorkingDirectory = workingDirectory,
            RedirectStandardOutput = true,
            RedirectStandardError = true,
        };
        using Process process = Process.Start(start)!;
        Task<string> error = process.StandardError.ReadToEndAsync();
        string output = process.StandardOutput.ReadToEnd();
        process.WaitForExit();
        return new(process.ExitCode, output, error.Result);
    }
}
