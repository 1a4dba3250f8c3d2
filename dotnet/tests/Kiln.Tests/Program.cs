using System.Reflection;

// Runs the named cases, such as EngineTests.RunsByName, or all of them.
// A case is a public static method of a class whose name ends in Tests.
Dictionary<string, Action> cases = Assembly.GetExecutingAssembly().GetTypes()
    .Where(type => type.Name.EndsWith("Tests", StringComparison.Ordinal))
    .SelectMany(type => type.GetMethods(BindingFlags.Public | BindingFlags.Static))
    .ToDictionary(method => $"{method.DeclaringType!.Name}.{method.Name}", method => method.CreateDelegate<Action>());

int failures = 0;
foreach (string name in args.Length > 0 ? args : [.. cases.Keys])
{
    try
    {
        cases[name]();
        Console.WriteLine($"ok   {name}");
    }
    catch (Exception e)
    {
        Console.WriteLine($"FAIL {name}: {e}");
        failures++;
    }
}

return failures == 0 ? 0 : 1;
