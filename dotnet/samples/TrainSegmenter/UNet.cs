using Kiln.Training;

namespace Kiln.Samples;

/// <summary>Maps RGB from 0 to 1 to logits for background and defect. Height and width are multiples of 8.</summary>
internal sealed class UNet : Module
{
    private readonly Sequential[] _down = [Block(3, 8), Block(8, 16), Block(16, 32), Block(32, 64)];
    private readonly ConvTranspose2d[] _up = [new(64, 32, 2, 2), new(32, 16, 2, 2), new(16, 8, 2, 2)];
    private readonly Sequential[] _merge = [Block(64, 32), Block(32, 16), Block(16, 8)];
    private readonly Conv2d _head = new(8, 2, 1);

    public override Tensor Forward(Tensor input)
    {
        var skips = new Stack<Tensor>();
        Tensor x = _down[0].Forward(input - 0.5);
        foreach (Sequential down in _down[1..])
        {
            skips.Push(x);
            x = down.Forward(x.MaxPool(2));
        }

        foreach ((ConvTranspose2d up, Sequential merge) in _up.Zip(_merge))
        {
            x = merge.Forward(Tensor.Concat([skips.Pop(), up.Forward(x)], axis: 1));
        }

        return _head.Forward(x);
    }

    private static Sequential Block(int inputs, int outputs) =>
    [
        new Conv2d(inputs, outputs, 3, padding: 1, bias: false),
        new BatchNorm(outputs),
        new Relu(),
        new Conv2d(outputs, outputs, 3, padding: 1, bias: false),
        new BatchNorm(outputs),
        new Relu(),
    ];
}
