using System.Collections;
using System.Collections.Concurrent;
using System.Globalization;
using System.Reflection;

namespace Kiln.Training;

/// <summary>Everything within a module. It is found anew each time, so a field may be replaced.</summary>
internal sealed class Members
{
    private const BindingFlags Declared =
        BindingFlags.Instance | BindingFlags.Public | BindingFlags.NonPublic | BindingFlags.DeclaredOnly;

    private static readonly ConcurrentDictionary<Type, (string Name, FieldInfo Field)[]> s_fields = new();

    // What encloses the value being visited. A part may refer back to its owner.
    private readonly List<object> _path = [];

    private Members()
    {
    }

    public List<Module> Modules { get; } = [];

    public List<(string Name, Tensor Tensor)> Tensors { get; } = [];

    public static Members Of(Module module)
    {
        var members = new Members();
        members.Visit("", module);
        return members;
    }

    public static IEnumerable<(string Name, object? Value)> FieldsOf(Module module) => s_fields
        .GetOrAdd(module.GetType(), type => [.. Fields(type)])
        .Select(entry => (entry.Name, (object?)entry.Field.GetValue(module)));

    public static IEnumerable<(string Name, object? Value)> Numbered(IEnumerable items) =>
        items.Cast<object?>().Select((item, index) => (index.ToString(CultureInfo.InvariantCulture), item));

    private static IEnumerable<(string Name, FieldInfo Field)> Fields(Type type) => type == typeof(Module)
        ? []
        : Fields(type.BaseType!).Concat(type.GetFields(Declared)
            .Where(field => MayHoldMembers(field.FieldType))
            .OrderBy(field => field.MetadataToken)
            .Select(field => (NameOf(field), field)));

    // The compiler names the field of an auto-property, or of a constructor's parameter, <Name>Suffix.
    private static string NameOf(FieldInfo field)
    {
        string name = field.Name[0] == '<' ? field.Name.Split('<', '>')[1] : field.Name;
        MemberInfo? property = Array.Find(field.DeclaringType!.GetProperties(Declared), found => found.Name == name);
        return (field.GetCustomAttribute<RegisterAsAttribute>() ?? property?.GetCustomAttribute<RegisterAsAttribute>())
            ?.Name ?? name.TrimStart('_');
    }

    private static bool MayHoldMembers(Type type) =>
        type == typeof(Tensor) || type == typeof(object) || typeof(Module).IsAssignableFrom(type)
        || type.IsInterface || typeof(IEnumerable).IsAssignableFrom(type)
        || IsTuple(Nullable.GetUnderlyingType(type) ?? type);

    // A long array of numbers, or a list of samples, is not worth a visit.
    private static bool HoldsMembers(Type type, int depth = 0) =>
        type == typeof(Tensor) || typeof(Module).IsAssignableFrom(type)
        || (type.IsInterface && !typeof(IEnumerable).IsAssignableFrom(type))
        || (depth < 8 && PartsOf(type).Any(part => HoldsMembers(part, depth + 1)));

    private static IEnumerable<Type> PartsOf(Type type) =>
        type.IsArray ? [type.GetElementType()!]
        : IsTuple(type) || Is(type, typeof(Nullable<>)) || Is(type, typeof(IEnumerable<>))
            ? type.GetGenericArguments()
            : type.GetInterfaces().Where(face => Is(face, typeof(IEnumerable<>)));

    private static bool Is(Type type, Type generic) => type.IsGenericType && type.GetGenericTypeDefinition() == generic;

    private static bool IsTuple(Type type) =>
        type.Name.StartsWith("ValueTuple`", StringComparison.Ordinal)
        || type.Name.StartsWith("Tuple`", StringComparison.Ordinal) || Is(type, typeof(KeyValuePair<,>));

    private static IEnumerable<object?> ItemsOf(object tuple) =>
        tuple.GetType().GetFields(Declared).OrderBy(item => item.MetadataToken).Select(item => item.GetValue(tuple));

    private static bool IsStored(IEnumerable items) => items is ICollection || Array.Exists(
        items.GetType().GetInterfaces(), face => Is(face, typeof(IReadOnlyCollection<>)));

    private static IEnumerable<(string Name, object? Value)> Entries(IDictionary dictionary)
    {
        foreach (DictionaryEntry entry in dictionary)
        {
            yield return (Convert.ToString(entry.Key, CultureInfo.InvariantCulture) ?? "", entry.Value);
        }
    }

    private static IEnumerable<(string Name, object? Value)> ChildrenOf(string name, object value) => value switch
    {
        Module module => module.Children(),
        _ when !HoldsMembers(value.GetType()) => [],
        IDictionary dictionary => Entries(dictionary),
        IEnumerable items when IsStored(items) => Numbered(items),
        IEnumerable<Module> => throw new InvalidOperationException(
            $"'{name}' is a lazy sequence, which may make new modules each time. Store it as an array or a list."),
        _ when IsTuple(value.GetType()) => Numbered(ItemsOf(value)),
        _ => [],
    };

    private void Visit(string name, object? value)
    {
        if (value is Tensor { Role: not TensorRole.None } tensor)
        {
            Tensors.Add((name, tensor));
        }

        if (value is null or Tensor || _path.Exists(outer => ReferenceEquals(outer, value)))
        {
            return;
        }

        if (value is Module module)
        {
            Modules.Add(module);
        }

        _path.Add(value);
        foreach ((string part, object? child) in ChildrenOf(name, value))
        {
            Visit(name.Length == 0 || part.Length == 0 ? name + part : $"{name}.{part}", child);
        }

        _path.RemoveAt(_path.Count - 1);
    }
}
