"""Each function of variables, beside PyTorch's. A case is its inputs, Kiln's call and PyTorch's.

An input is a shape, for normal floats that need a gradient, or else a function of a generator.
"""

import numpy as np
import torch
from torch.nn import functional as F


def positive(*shape):
    return lambda rng: rng.uniform(0.3, 2, shape)


def classes(count, *shape):
    return lambda rng: rng.integers(0, count, shape)


def with_ignored(rng):
    return np.where(rng.random((3, 4, 5)) < 0.3, 255, rng.integers(0, 6, (3, 4, 5)))


def with_zeros(rng):
    x = rng.normal(size=(4, 5))
    x[1, 2] = x[2, 0] = x[2, 3] = 0
    return x


def dice(found, truth, smoothing):
    axes = (0, *range(2, found.ndim))
    return 1 - ((2 * (found * truth).sum(axes) + smoothing) / ((found + truth).sum(axes) + smoothing)).mean()


def named(name, reference, *inputs):
    return inputs, lambda x, *others: getattr(x, name)(*others), reference


X, IMAGE = (3, 5, 7), (2, 6, 9, 11)
PLAIN = "neg abs exp erf sin cos tanh relu sigmoid"
BROADCASTING = ("add", "sub", "mul", "maximum", "minimum")
ACTIVATIONS = {"silu": F.silu, "softplus": F.softplus, "gelu": F.gelu, "hard_sigmoid": F.hardsigmoid}
ACTIVATIONS |= {"hard_swish": F.hardswish, "gelu_tanh": lambda x: F.gelu(x, approximate="tanh")}

ARITHMETIC = {
    **{name: named(name, getattr(torch, name), X) for name in PLAIN.split()},
    **{name: named(name, getattr(torch, name), positive(*X)) for name in ("log", "sqrt")},
    **{name: named(name, f, lambda rng: rng.normal(size=X) * 3) for name, f in ACTIVATIONS.items()},
    **{name: named(name, getattr(torch, name), (3, 1, 7), (5, 1)) for name in BROADCASTING},
    "tan": named("tan", torch.tan, lambda rng: rng.uniform(-1, 1, X)),
    "div": named("div", torch.div, (7,), positive(*X)),
    "pow": named("pow", torch.pow, positive(*X), (5, 7)),
    "steps": ([X], lambda x: x.floor().add(x.ceil()).add(x.round()).add(x.sign()).mul(x),
              lambda x: (x.floor() + x.ceil() + x.round() + x.sign()) * x),
    "numbers": ([positive(*X)], lambda x: x.sub(1, 2.5).pow(2.0).add(x.pow(1.5)).add(x.div(1, 3.0)).add(x.pow(1, 2.0)),
                lambda x: (2.5 - x) ** 2 + x**1.5 + 3 / x + 2**x),
    "leaky_relu": ([X], lambda x: x.leaky_relu(0.2), lambda x: F.leaky_relu(x, 0.2)),
    "elu": ([X], lambda x: x.elu(0.7), lambda x: F.elu(x, 0.7)),
    "clamp": ([X], lambda x: x.clamp(-0.5, 0.8).add(x.clamp(0.1, np.inf)), lambda x: x.clamp(-0.5, 0.8) + x.clamp(0.1)),
    "where": ([X, (7,)], lambda a, b: a.less(b).logical_and(a.less_equal(1, -1.0)).where(a, b),
              lambda a, b: torch.where((a < b) & (a >= -1), a, b)),
    "one_tensor_twice": ([X], lambda x: x.mul(x).add(x.relu()).div(x.exp()), lambda x: (x * x + x.relu()) / x.exp()),
    "integers": ([X, classes(4, 7)], lambda x, i: x.mul(i.add(1.0)).add(i.not_equal(2.0)),
                 lambda x, i: x * (i + 1) + (i != 2)),
    "sum": ([X], lambda x: x.sum(0, 0, -1), lambda x: x.sum((0, -1))),
    "mean": ([X], lambda x: x.mean(1, 1).mul(x.mean(0)), lambda x: x.mean(1, True) * x.mean()),
    "prod": ([with_zeros], lambda x: x.prod(0, 1), lambda x: x.prod(1)),
    "extremes": ([X], lambda x: x.max(0, 1).sub(x.min(0)), lambda x: x.amax(1) - x.amin()),
    "spread": ([X], lambda x: x.var(0, 0, 1).add(x.std(0, 1)), lambda x: x.var((0, 1)) + x.std(1)),
    "cumsum": ([X], lambda x: x.cumsum(1), lambda x: x.cumsum(1)),
    "softmax": ([X], lambda x: x.softmax(1).add(x.log_softmax(-1)), lambda x: x.softmax(1) + x.log_softmax(-1)),
}  # fmt: skip

VIEWS = {
    "reshape": ([X], lambda x: x.permute(2, 0, 1).reshape(-1, 15).transpose(0, 1).unsqueeze(1).flatten(1, 2),
                lambda x: x.permute(2, 0, 1).reshape(-1, 15).T),
    "expand": ([(5, 1)], lambda x: x.expand(3, -1, 4), lambda x: x.expand(3, -1, 4)),
    "slice": ([X], lambda x: x.slice(2, 1, 99, 3).slice(1, -4, -1, 1).select(0, -1), lambda x: x[-1, -4:-1, 1::3]),
    "flip": ([X], lambda x: x.flip(1).slice(1, 0, 4, 2), lambda x: x.flip(1)[:, :4:2]),
    "concat": ([X, (3, 2, 7)], lambda a, b: a.concat(b, a, 1), lambda a, b: torch.cat([a, b, a], 1)),
    "stack": ([X, X], lambda a, b: a.stack(b, -1), lambda a, b: torch.stack([a, b], -1)),
    "pad": ([X], lambda x: x.pad(2, -1, 0, 3, 0.5), lambda x: F.pad(x, (2, -1, 0, 3), value=0.5)),
    "take": ([(6, 9), classes(6, 4, 5)], lambda x, i: x.take(i, 0), lambda x, i: F.embedding(i, x)),
    "embedding": ([(6, 9), classes(6, 4, 5)], lambda x, i: x.embedding(i), lambda x, i: F.embedding(i, x)),
    "gather": ([X, classes(5, 3, 9, 7)], lambda x, i: x.gather(i, 1), lambda x, i: x.gather(1, i)),
}  # fmt: skip

LAYERS = {
    "matmul": named("matmul", torch.matmul, X, (7, 4)),
    "matmul_batches": named("matmul", torch.matmul, (2, 1, 5, 7), (3, 7, 4)),
    "matmul_vectors": ([(5,), X, (7,)], lambda a, b, c: a.matmul(b).matmul(c), lambda a, b, c: a @ b @ c),
    "linear": named("linear", F.linear, (3, 37, 24), (40, 24), (40,)),
    "conv": ([(2, 16, 9, 11), (24, 16, 3, 3), (24,)], lambda x, w, b: x.conv(w, b, 1, 1, 1, 1, 1, 1, 1),
             lambda x, w, b: F.conv2d(x, w, b, padding=1)),
    "conv_awkward": ([IMAGE, (10, 3, 2, 3)], lambda x, w: x.conv(w, 2, 3, 2, 2, 2, 0, 1),
                     lambda x, w: F.conv2d(x, w, None, (3, 2), (2, 0), (2, 1), 2)),
    "conv_depthwise": ([IMAGE, (6, 1, 3, 3)], lambda x, w: x.conv(w, 6, 2, 1, 1, 2, 1, 1),
                       lambda x, w: F.conv2d(x, w, None, 2, 1, 1, 6)),
    "conv_line": ([(2, 3, 900), (5, 3, 4)], lambda x, w: x.conv(w, 1, 1, 2, 1), lambda x, w: F.conv1d(x, w, padding=2)),
    "conv_volume": ([(1, 2, 5, 6, 7), (3, 2, 2, 3, 1)], lambda x, w: x.conv(w, 1, 2, 0, 1, 1, 1, 1, 2, 0, 1),
                    lambda x, w: F.conv3d(x, w, None, (2, 1, 2), (0, 1, 0))),
    "conv_transpose": ([IMAGE, (6, 2, 3, 2), (4,)], lambda x, w, b: x.conv_transpose(w, b, 2, 2, 1, 1, 1, 3, 0, 2, 2),
                       lambda x, w, b: F.conv_transpose2d(x, w, b, (2, 3), (1, 0), (1, 2), 2, (1, 2))),
    "max_pool": ([IMAGE], lambda x: x.max_pool(3, 2, 1, 2, 1, 0), lambda x: F.max_pool2d(x, (3, 2), (2, 1), (1, 0))),
    "average_pool": ([IMAGE], lambda x: x.average_pool(3, 2, 1, 3, 2, 1), lambda x: F.avg_pool2d(x, 3, 2, 1)),
    "adaptive_pool": ([IMAGE], lambda x: x.adaptive_average_pool(4, 3).mul(x.adaptive_average_pool(1, 1)),
                      lambda x: F.adaptive_avg_pool2d(x, (4, 3)) * F.adaptive_avg_pool2d(x, 1)),
    "repeat_pixels": ([IMAGE], lambda x: x.upsample_nearest(2.0, 3.0), lambda x: F.interpolate(x, scale_factor=(2, 3))),
    "nearest": ([IMAGE], lambda x: x.upsample_nearest(14, 7), lambda x: F.interpolate(x, (14, 7))),
    "bilinear": ([IMAGE], lambda x: x.upsample_linear(0, 2.0, 1.5),
                 lambda x: F.interpolate(x, scale_factor=(2, 1.5), mode="bilinear")),
    "corners": ([IMAGE], lambda x: x.upsample_linear(1, 13, 5),
                lambda x: F.interpolate(x, (13, 5), mode="bilinear", align_corners=True)),
    "layer_norm": ([X, (5, 7), (5, 7)], lambda x, w, b: x.layer_norm(w, b, 2, 1e-3),
                   lambda x, w, b: F.layer_norm(x, (5, 7), w, b, 1e-3)),
}  # fmt: skip

LOSSES = {
    "cross_entropy": ([(9, 5), classes(5, 9)], lambda x, t: x.cross_entropy(t, 0, -100, 0.0), F.cross_entropy),
    **{
        f"pixels_{name}": (
            [(3, 6, 4, 5), with_ignored, lambda _: np.arange(1, 7)],
            lambda x, t, w, n=number: x.cross_entropy(t, w, n, 255, 0.1),
            lambda x, t, w, r=name: F.cross_entropy(
                x, t, w.to(x.dtype), ignore_index=255, reduction=r, label_smoothing=0.1
            ),
        )
        for number, name in enumerate(["mean", "sum", "none"])
    },
    "soft_targets": ([(9, 5), (9, 5)], lambda x, t: x.cross_entropy(t.softmax(1), 0, -100, 0.2),
                     lambda x, t: F.cross_entropy(x, t.softmax(1), label_smoothing=0.2)),
    "mse": ([X, X], lambda x, t: x.mse(t, 0), F.mse_loss),
    "bce": ([X, X, classes(3, 7)], lambda x, t, w: x.bce_with_logits(t.sigmoid(), w, 1),
            lambda x, t, w: F.binary_cross_entropy_with_logits(
                x, t.sigmoid(), pos_weight=w.to(x.dtype), reduction="sum")),
    "dice": ([IMAGE, classes(6, 2, 9, 11)], lambda x, t: x.dice(t, 1.0),
             lambda x, t: dice(x.softmax(1), F.one_hot(t, 6).movedim(-1, 1), 1)),
    "dice_binary": ([IMAGE, classes(2, *IMAGE)], lambda x, t: x.dice(t, 0.5), lambda x, t: dice(x.sigmoid(), t, 0.5)),
    "one_hot": ([(4, 6), classes(6, 4)], lambda x, t: x.mul(t.one_hot(6)), lambda x, t: x * F.one_hot(t, 6)),
}  # fmt: skip

CASES = ARITHMETIC | VIEWS | LAYERS | LOSSES
