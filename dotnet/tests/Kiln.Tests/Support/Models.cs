using System.Text;

namespace Kiln.Tests;

/// <summary>Tiny ONNX models, written in protobuf's wire format. The field numbers are those of onnx.proto.</summary>
internal static class Models
{
    /// <summary>sum = left + right and difference = left - right, each float [batch, 2].</summary>
    public static byte[] SumAndDifference => Model(
        Node("Add", "sum", "left", "right"),
        Node("Sub", "difference", "left", "right"),
        Input("left", ElementType.Float32, "batch", 2),
        Input("right", ElementType.Float32, "batch", 2),
        Output("sum", ElementType.Float32, "batch", 2),
        Output("difference", ElementType.Float32, "batch", 2));

    /// <summary>y = op(x), of any length.</summary>
    public static byte[] Unary(string op, ElementType type) =>
        Model(Node(op, "y", "x"), Input("x", type, "n"), Output("y", type, "n"));

    /// <summary>Runs <see cref="SumAndDifference"/> on one row.</summary>
    public static RunOutputs RunRow(this Engine engine, float left, float right) =>
        engine.Run(Tensor.From([left, left], 1, 2), Tensor.From([right, right], 1, 2));

    public static Engine OnCpu(byte[] model) => Engine.Load(model, new() { Device = Device.Cpu });

    private static byte[] Model(params byte[][] graph) =>
    [
        .. Number(1, 8),
        .. Message(7, [Text(2, "test"), .. graph]),
        .. Message(8, Number(2, 17)),
        .. Message(14, Text(1, "names"), Text(2, "{0: '划痕'}")),
    ];

    private static byte[] Node(string op, string output, params string[] inputs) =>
        Message(1, [.. inputs.Select(input => Text(1, input)), Text(2, output), Text(4, op)]);

    private static byte[] Input(string name, ElementType type, params object[] shape) => Value(11, name, type, shape);

    private static byte[] Output(string name, ElementType type, params object[] shape) => Value(12, name, type, shape);

    private static byte[] Value(int field, string name, ElementType type, object[] shape)
    {
        byte[][] dims = [.. shape.Select(dim => Message(1, dim is int size ? Number(1, size) : Text(2, (string)dim)))];
        return Message(field, Text(1, name), Message(2, Message(1, Number(1, (int)type), Message(2, dims))));
    }

    private static byte[] Text(int field, string text) => Message(field, Encoding.UTF8.GetBytes(text));

    private static byte[] Number(int field, int value) => [.. Varint(field << 3), .. Varint(value)];

    private static byte[] Message(int field, params byte[][] parts) =>
        [.. Varint((field << 3) | 2), .. Varint(parts.Sum(part => part.Length)), .. parts.SelectMany(part => part)];

    private static byte[] Varint(int value) =>
        value < 128 ? [(byte)value] : [(byte)(value | 128), .. Varint(value >> 7)];
}
