namespace Kiln.Tests;

internal static class RunTests
{
    private static readonly Tensor s_left = Tensor.From([10f, 20, 30, 40], 2, 2);
    private static readonly Tensor s_right = Tensor.From([1f, 2, 3, 4], 2, 2);

    public static void RunsByPosition()
    {
        using Engine engine = Models.OnCpu(Models.SumAndDifference);
        using RunOutputs outputs = engine.Run(s_left, s_right);
        Assert.Equal(2, outputs.Count);
        Assert.Sequence([2, 2], outputs[0].Shape);
        Assert.Sequence([11f, 22, 33, 44], outputs[0].ToArray<float>());
        Assert.Sequence([9f, 18, 27, 36], outputs[1].ToArray<float>());
        Assert.Sequence([outputs["sum"], outputs["difference"]], outputs);
    }

    public static void RunsByNameInAnyOrder()
    {
        using Engine engine = Models.OnCpu(Models.SumAndDifference);
        using var outputs = engine.Run(new Dictionary<string, Tensor> { ["right"] = s_right, ["left"] = s_left });
        Assert.Sequence([9f, 18, 27, 36], outputs["difference"].ToArray<float>());
    }

    public static void RunsEachLengthOfADynamicInput()
    {
        using Engine engine = Models.OnCpu(Models.Unary("Neg", ElementType.Int64));
        foreach (int length in new[] { 1, 100_000, 7 })
        {
            long[] values = [.. Enumerable.Range(0, length).Select(i => (long)i << 33)];
            using RunOutputs outputs = engine.Run(Tensor.From(values, length));
            Assert.Sequence([length], outputs[0].Shape);
            Assert.Sequence(values, outputs[0].ToArray<long>().Select(value => -value));
        }

        Assert.Fails(ErrorCode.InvalidArgument, () => engine.Run(Tensor.From<long>([], 0)), "'n'");
    }

    public static void CarriesEveryElementType()
    {
        static void Check<T>(ElementType type, Tensor input) where T : unmanaged
        {
            using Engine engine = Models.OnCpu(Models.Unary("Identity", type));
            using RunOutputs outputs = engine.Run(input);
            Assert.Equal(type, outputs[0].ElementType);
            Assert.Sequence(input.ToArray<T>(), outputs[0].ToArray<T>());
        }

        Check<bool>(ElementType.Bool, Tensor.From([true, false], 2));
        Check<sbyte>(ElementType.Int8, Tensor.From([sbyte.MinValue, sbyte.MaxValue], 2));
        Check<short>(ElementType.Int16, Tensor.From([short.MinValue, short.MaxValue], 2));
        Check<int>(ElementType.Int32, Tensor.From([int.MinValue, int.MaxValue], 2));
        Check<long>(ElementType.Int64, Tensor.From([long.MinValue, long.MaxValue], 2));
        Check<byte>(ElementType.UInt8, Tensor.From<byte>([1, byte.MaxValue], 2));
        Check<ushort>(ElementType.UInt16, Tensor.From<ushort>([1, ushort.MaxValue], 2));
        Check<uint>(ElementType.UInt32, Tensor.From([1u, uint.MaxValue], 2));
        Check<ulong>(ElementType.UInt64, Tensor.From([1ul, ulong.MaxValue], 2));
        Check<float>(ElementType.Float32, Tensor.From([MathF.PI, -1], 2));
        Check<double>(ElementType.Float64, Tensor.From([Math.PI, -1], 2));
        Check<ushort>(ElementType.Float16, Tensor.FromBits([0x3C00, 0xC000], ElementType.Float16, 2));
        Check<ushort>(ElementType.BFloat16, Tensor.FromBits([0x3F80, 0xC000], ElementType.BFloat16, 2));
    }

    public static void BadInputsNameTheCauseAndLeaveTheEngineUsable()
    {
        using Engine engine = Models.OnCpu(Models.SumAndDifference);
        Action Named(string name, Tensor tensor) =>
            () => engine.Run(new Dictionary<string, Tensor> { ["left"] = s_left, [name] = tensor });

        Assert.Fails(ErrorCode.InvalidArgument, () => engine.Run(s_left), "right");
        Assert.Fails(ErrorCode.InvalidArgument, () => engine.Run(s_left, s_right, s_right));
        Assert.Fails(ErrorCode.InvalidArgument, Named("wrong", s_right), "wrong");
        Assert.Fails(ErrorCode.InvalidArgument, Named("right", Tensor.From(new int[4], 2, 2)), "right");
        Assert.Fails(ErrorCode.InvalidArgument, Named("right", Tensor.From(new float[6], 2, 3)), "right");
        Assert.Fails(ErrorCode.InvalidArgument, Named("right", Tensor.From(new float[4], 4)), "right");
        Assert.Throws<ArgumentException>(Named("", s_right), "empty");
        Assert.Throws<ArgumentException>(Named("right", null!), "right");
        Assert.Throws<ArgumentException>(() => engine.Run(s_left, null!), "Input 1");

        using RunOutputs outputs = engine.RunRow(5, 3);
        Assert.Sequence([2f, 2f], outputs[1].ToArray<float>());
    }

    public static void AnUnknownOutputListsTheRealOnes()
    {
        using Engine engine = Models.OnCpu(Models.SumAndDifference);
        using RunOutputs outputs = engine.Run(s_left, s_right);
        Assert.Throws<KeyNotFoundException>(() => _ = outputs["product"], "'sum', 'difference'");
        Assert.Throws<ArgumentOutOfRangeException>(() => _ = outputs[2], "'sum', 'difference'");
        Assert.Throws<ArgumentOutOfRangeException>(() => _ = outputs[-1]);
    }

    public static void ThreadsGetTheirOwnResultsAndErrors()
    {
        using Engine engine = Models.OnCpu(Models.SumAndDifference);
        void Work(int thread)
        {
            var misnamed = new Dictionary<string, Tensor> { ["left"] = s_left, [$"thread{thread}"] = s_right };
            for (int i = 0; i < 200; i++)
            {
                using RunOutputs outputs = engine.RunRow(1000 * thread, i);
                Assert.Equal(1000f * thread + i, outputs["sum"].ToArray<float>()[1]);
                Assert.Fails(ErrorCode.InvalidArgument, () => engine.Run(misnamed), $"thread{thread}");
            }
        }

        Task Start(int thread) => Task.Factory.StartNew(() => Work(thread), TaskCreationOptions.LongRunning);
        Task.WaitAll([.. Enumerable.Range(0, 8).Select(Start)]);
    }
}
