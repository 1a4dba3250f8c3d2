using System.Numerics;
using System.Runtime.InteropServices;

namespace Kiln.Samples;

/// <summary>A generated square of brushed metal with scratches, pits and stains.</summary>
internal sealed class Surface
{
    private const int PixelsPerDefect = 9000;
    private const int Waves = 128;

    private readonly Random _random;
    private readonly Vector3[] _colours;

    /// <summary>The side is a multiple of 16.</summary>
    public Surface(int side, int seed)
    {
        Side = side;
        Mask = new bool[side * side];
        _random = new(seed);
        _colours = BrushedMetal();

        // The number of defects has a Poisson distribution.
        double expected = (double)Mask.Length / PixelsPerDefect;
        while ((expected += Math.Log(1 - _random.NextDouble())) > 0)
        {
            Add(_random.NextDouble() switch { < 0.4 => Scratch(), < 0.78 => Pit(), _ => Stain() });
        }

        float grain = Uniform(0.004f, 0.02f);
        Pixels = new byte[3 * Mask.Length];
        for (int i = 0; i < Mask.Length; i++)
        {
            Vector3 colour = _colours[i] + new Vector3(grain * Normal());
            for (int channel = 0; channel < 3; channel++)
            {
                Pixels[(3 * i) + channel] = (byte)MathF.Round(255 * Math.Clamp(colour[channel], 0, 1));
            }
        }

        _colours = [];
    }

    /// <summary>
    /// How much of a pixel is covered, and the factor on its colour there, from its index and its coordinates in the
    /// defect's own frame.
    /// </summary>
    private delegate (float Cover, Vector3 Factor) Defect(int index, float u, float v);

    public int Side { get; }

    /// <summary>Red, green and blue.</summary>
    public byte[] Pixels { get; }

    /// <summary>The pixels that a defect covers by more than half.</summary>
    public bool[] Mask { get; }

    public Image Image => Image.Wrap(Pixels, Side, Side, 0, PixelFormat.Rgb8);

    private Vector3[] BrushedMetal()
    {
        float angle = (_random.Next(2) * MathF.PI / 2) + (0.15f * Normal());
        float[] fine = Noise(Uniform(10, 30), 0.5f, angle), coarse = Noise(40, 2, angle);
        float gray = Uniform(0.45f, 0.68f), sheen = Uniform(0.03f, 0.13f), sheenWidth = Uniform(60, 160);
        float grain = Uniform(0.015f, 0.04f);
        Vector3 tint = Vector3.One + (Uniform(-0.04f, 0.04f) * new Vector3(1, 0, -1));
        var colours = new Vector3[Mask.Length];
        InRandomFrame((i, u, _) =>
            colours[i] = tint * (gray + (sheen * MathF.Cos(u / sheenWidth)) + (grain * (fine[i] + (coarse[i] / 2)))));
        return colours;
    }

    private Defect Scratch()
    {
        float widest = Uniform(1.1f, 2.4f), length = Uniform(25, 85), bend = 0.003f * Normal();
        var factor = new Vector3(_random.Next(2) == 0 ? Uniform(1.3f, 1.6f) : Uniform(0.45f, 0.72f));
        return (_, u, v) =>
        {
            float along = u * u / (length * length), halfWidth = widest * MathF.Sqrt(Math.Max(1 - (along * along), 0));
            return (halfWidth > 0 ? halfWidth - Math.Abs(v - (bend * u * u)) + 0.5f : 0, factor);
        };
    }

    private Defect Pit()
    {
        float radius = Uniform(2.5f, 7), squash = Uniform(1, 1.4f), depth = Uniform(0.35f, 0.6f);
        return (_, u, v) => (
            radius - new Vector2(u, v * squash).Length() + 0.5f, new(depth + (0.2f * Math.Clamp(u / radius, -1, 1))));
    }

    private Defect Stain()
    {
        float radius = Uniform(9, 24), squash = Uniform(1, 1.7f);
        float[] edge = Noise(6, 6), mottle = Noise(1.5f, 1.5f);
        Vector3 rust = Vector3.One - (Uniform(0.6f, 1.2f) * new Vector3(0.1f, 0.22f, 0.36f));
        return (i, u, v) => (
            (((radius * (1 + (0.18f * edge[i]))) - new Vector2(u, v * squash).Length()) / 4) + 0.5f,
            rust + new Vector3(0.03f * mottle[i]));
    }

    private void Add(Defect defect) => InRandomFrame((i, u, v) =>
    {
        (float cover, Vector3 factor) = defect(i, u, v);
        _colours[i] *= Vector3.Lerp(Vector3.One, factor, Math.Clamp(cover, 0, 1));
        Mask[i] |= cover > 0.5;
    });

    /// <summary>Visits each pixel with its coordinates in a frame of a random origin and rotation.</summary>
    private void InRandomFrame(Action<int, float, float> visit)
    {
        float left = Uniform(0.05f, 0.95f) * Side, top = Uniform(0.05f, 0.95f) * Side;
        (float sin, float cos) = MathF.SinCos(Uniform(0, MathF.Tau));
        for (int i = 0; i < Mask.Length; i++)
        {
            float x = (i % Side) - left, y = (i / Side) - top;
            visit(i, (x * cos) + (y * sin), (y * cos) - (x * sin));
        }
    }

    /// <summary>
    /// Noise of unit variance, as if blurred by so many pixels along a direction and across it. It is a sum of waves
    /// whose frequencies are drawn from that blur's spectrum.
    /// </summary>
    private float[] Noise(float along, float across, float angle = 0)
    {
        float[] field = new float[Mask.Length], cosines = new float[Side], sines = new float[Side];
        Span<Vector<float>> cosine = Vectors(cosines), sine = Vectors(sines);
        (float sin, float cos) = MathF.SinCos(angle);
        float amplitude = MathF.Sqrt(2f / Waves);
        for (int wave = 0; wave < Waves; wave++)
        {
            float u = Normal() / (MathF.Sqrt(2) * along), v = Normal() / (MathF.Sqrt(2) * across);
            float phase = Uniform(0, MathF.Tau);
            for (int x = 0; x < Side; x++)
            {
                (sines[x], cosines[x]) = MathF.SinCos(x * ((u * cos) - (v * sin)));
            }

            for (int y = 0; y < Side; y++)
            {
                (float rowSine, float rowCosine) = MathF.SinCos(phase + (y * ((u * sin) + (v * cos))));
                Span<Vector<float>> row = Vectors(field.AsSpan(y * Side, Side));
                for (int i = 0; i < row.Length; i++)
                {
                    row[i] += (amplitude * rowCosine * cosine[i]) - (amplitude * rowSine * sine[i]);
                }
            }
        }

        return field;
    }

    private static Span<Vector<float>> Vectors(Span<float> values) => MemoryMarshal.Cast<float, Vector<float>>(values);

    private float Uniform(float low, float high) => low + ((high - low) * _random.NextSingle());

    private float Normal() => MathF.Sqrt(-2 * MathF.Log(1 - _random.NextSingle())) * MathF.Cos(Uniform(0, MathF.Tau));
}
