using System.Reflection;
using Kiln.Tests;

if (args is [Trainee.Command, .. var traineeArgs])
{
    return Trainee.Run(traineeArgs);
}

if (args is [Quitter.Command])
{
    return Quitter.Run();
}

// Runs the named cases, such as EngineTests.RunsByName, or all of them.
// A case is a public static method of a class whose name ends in Tests.
Dictionary<string, Action> cases = Assembly.GetExecutingAssembly().GetTypes()
    .Where(type => type.Name.EndsWith("Tests", StringComparison.Ordinal))
    .SelectMany(type => type.GetMethods(BindingFlags.Public | BindingFlags.Static))
    .ToDictionary(method => $"{method.DeclaringType!.Name}.{method.Name}", method => method.CreateDelegate<Action>());

string[] names = args.Length > 0 ? args : [.. cases.Keys];
int failures = 0, skips = 0;
foreach (string name in names)
{
    try
    {
        cases[name]();
        Console.WriteLine($"ok   {name}");
    }
    catch (SkipException e)
    {
        Console.WriteLine($"skip {name}: {e.Message}");
        skips++;
    }
    catch (Exception e)
    {
        Console.WriteLine($"FAIL {name}: {e}");
        failures++;
    }
}

// CTest shows 77 as a skip.
return failures > 0 ? 1 : skips == names.Length ? 77 : 0;
