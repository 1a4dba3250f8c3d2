using Kiln.Training;

namespace Kiln.Samples;

/// <summary>Its fields have the names that torchvision and timm use, so it loads their weights.</summary>
internal sealed class ResNet18(int classes, int width = 64) : Module
{
    private readonly Conv2d _conv1 = new(3, width, 7, stride: 2, padding: 3, bias: false);
    private readonly BatchNorm _bn1 = new(width);
    private readonly Sequential _layer1 = Stage(width, width, stride: 1);
    private readonly Sequential _layer2 = Stage(width, 2 * width, stride: 2);
    private readonly Sequential _layer3 = Stage(2 * width, 4 * width, stride: 2);
    private readonly Sequential _layer4 = Stage(4 * width, 8 * width, stride: 2);
    private readonly Linear _fc = new(8 * width, classes);

    public Module LastStage => _layer4;

    public override Tensor Forward(Tensor input)
    {
        Tensor x = _bn1.Forward(_conv1.Forward(input)).Relu().MaxPool(3, stride: 2, padding: 1);
        x = _layer4.Forward(_layer3.Forward(_layer2.Forward(_layer1.Forward(x))));
        return _fc.Forward(x.Mean(2, 3));
    }

    private static Sequential Stage(int inputs, int outputs, int stride) =>
        [new Block(inputs, outputs, stride), new Block(outputs, outputs, 1)];

    private sealed class Block(int inputs, int outputs, int stride) : Module
    {
        private readonly Conv2d _conv1 = new(inputs, outputs, 3, stride, padding: 1, bias: false);
        private readonly BatchNorm _bn1 = new(outputs);
        private readonly Conv2d _conv2 = new(outputs, outputs, 3, padding: 1, bias: false);
        private readonly BatchNorm _bn2 = new(outputs);
        private readonly Sequential _downsample =
            stride == 1 ? [] : [new Conv2d(inputs, outputs, 1, stride, bias: false), new BatchNorm(outputs)];

        public override Tensor Forward(Tensor input)
        {
            Tensor x = _bn1.Forward(_conv1.Forward(input)).Relu();
            return (_bn2.Forward(_conv2.Forward(x)) + _downsample.Forward(input)).Relu();
        }
    }
}
