"""YOLOv8n and YOLO11s-seg, at 640x640 with 80 classes."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from networks.blocks import conv_bn, silu_conv


class Bottleneck(nn.Module):
    def __init__(self, c: int, hidden: int, residual: bool = True) -> None:
        super().__init__()
        self.residual = residual
        self.body = nn.Sequential(silu_conv(c, hidden, 3), silu_conv(hidden, c, 3))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.body(x) if self.residual else self.body(x)


class SplitStage(nn.Module):
    """The cross-stage block (C2f, C3k2): split, a chain of links, concatenate every link."""

    def __init__(self, enter: nn.Module, links: Iterable[nn.Module], half: int, c_out: int) -> None:
        super().__init__()
        self.enter, self.links = enter, nn.ModuleList(links)
        self.leave = silu_conv((2 + len(self.links)) * half, c_out)

    def forward(self, x: Tensor) -> Tensor:
        parts = list(self.enter(x).chunk(2, 1))
        for link in self.links:
            parts.append(link(parts[-1]))
        return self.leave(torch.cat(parts, 1))


class Pyramid(nn.Module):
    """SPPF: three max pools in a chain, concatenated."""

    def __init__(self, c: int) -> None:
        super().__init__()
        self.enter, self.leave = silu_conv(c, c // 2), silu_conv(2 * c, c)

    def forward(self, x: Tensor) -> Tensor:
        pooled = [self.enter(x)]
        for _ in range(3):
            pooled.append(F.max_pool2d(pooled[-1], 5, 1, 2))
        return self.leave(torch.cat(pooled, 1))


def c2f(c_in: int, c_out: int, depth: int, residual: bool) -> SplitStage:
    half = c_out // 2
    return SplitStage(silu_conv(c_in, c_out), [Bottleneck(half, half, residual) for _ in range(depth)], half, c_out)


def branch(c_in: int, c: int) -> nn.Sequential:
    return nn.Sequential(silu_conv(c_in, c, 3), silu_conv(c, c, 3), nn.Conv2d(c, c, 1))


class Decoder(nn.Module):
    """Turns the head's bins into boxes, and its logits into scores."""

    centres: Tensor
    strides: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.expect = nn.Conv2d(16, 1, 1, bias=False)
        self.expect.weight.data = torch.arange(16.0).view(1, 16, 1, 1)
        cells = [(x + 0.5, y + 0.5, s) for s in (8, 16, 32) for y in range(640 // s) for x in range(640 // s)]
        grid = torch.tensor(cells).T.unsqueeze(0)
        self.register_buffer("centres", grid[:, :2].clone())
        self.register_buffer("strides", grid[:, 2:].clone())

    def forward(self, x: Tensor) -> list[Tensor]:
        bins, scores = x.split((64, 80), 1)
        reach = self.expect(bins.view(-1, 4, 16, 8400).transpose(1, 2).softmax(1)).view(-1, 4, 8400)
        low, high = self.centres - reach[:, :2], self.centres + reach[:, 2:]
        return [torch.cat([(low + high) / 2, high - low], 1) * self.strides, scores.sigmoid()]


class Detector(nn.Module):
    """What the versions share: how the neck joins its stages, and how the head is read."""

    p3: nn.Module
    p4: nn.Module
    p5: nn.Module
    top4: nn.Module
    top3: nn.Module
    down3: nn.Module
    down4: nn.Module
    out4: nn.Module
    out5: nn.Module
    boxes: nn.ModuleList
    scores: nn.ModuleList
    decode: Decoder

    def features(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        p3 = self.p3(x)
        p4 = self.p4(p3)
        p5 = self.p5(p4)
        t4 = self.top4(torch.cat([F.interpolate(p5, scale_factor=2.0), p4], 1))
        o3 = self.top3(torch.cat([F.interpolate(t4, scale_factor=2.0), p3], 1))
        o4 = self.out4(torch.cat([self.down3(o3), t4], 1))
        return o3, o4, self.out5(torch.cat([self.down4(o4), p5], 1))

    def detect(self, features: tuple[Tensor, ...]) -> list[Tensor]:
        """The boxes and the scores."""
        heads = zip(self.boxes, self.scores, features, strict=True)
        return self.decode(torch.cat([torch.cat([b(o), s(o)], 1).flatten(2) for b, s, o in heads], 2))


class YoloV8n(Detector):
    """The output is [batch, 84, 8400]."""

    def __init__(self) -> None:
        super().__init__()
        self.p3 = nn.Sequential(
            silu_conv(3, 16, 3, 2), silu_conv(16, 32, 3, 2), c2f(32, 32, 1, True),
            silu_conv(32, 64, 3, 2), c2f(64, 64, 2, True),
        )  # fmt: skip
        self.p4 = nn.Sequential(silu_conv(64, 128, 3, 2), c2f(128, 128, 2, True))
        self.p5 = nn.Sequential(silu_conv(128, 256, 3, 2), c2f(256, 256, 1, True), Pyramid(256))
        self.top4, self.top3 = c2f(384, 128, 1, False), c2f(192, 64, 1, False)
        self.down3, self.down4 = silu_conv(64, 64, 3, 2), silu_conv(128, 128, 3, 2)
        self.out4, self.out5 = c2f(192, 128, 1, False), c2f(384, 256, 1, False)
        self.boxes = nn.ModuleList(branch(c, 64) for c in (64, 128, 256))
        self.scores = nn.ModuleList(branch(c, 80) for c in (64, 128, 256))
        self.decode = Decoder()

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat(self.detect(self.features(x)), 1)


class C3k(nn.Module):
    def __init__(self, c: int) -> None:
        super().__init__()
        half = c // 2
        self.deep = nn.Sequential(silu_conv(c, half), Bottleneck(half, half), Bottleneck(half, half))
        self.shallow, self.leave = silu_conv(c, half), silu_conv(c, c)

    def forward(self, x: Tensor) -> Tensor:
        return self.leave(torch.cat([self.deep(x), self.shallow(x)], 1))


def c3k2(c_in: int, c_out: int, half: int, nested: bool = False) -> SplitStage:
    return SplitStage(silu_conv(c_in, 2 * half), [C3k(half) if nested else Bottleneck(half, half // 2)], half, c_out)


class C2psa(nn.Module):
    """Half of the channels go through attention over every position, with keys of 32 and values of 64."""

    def __init__(self, c: int) -> None:
        super().__init__()
        half = c // 2
        self.heads = half // 64
        self.enter, self.leave = silu_conv(c, c), silu_conv(c, c)
        self.qkv = conv_bn(half, 2 * half, 1, 1, nn.Identity())
        self.position = conv_bn(half, half, 3, 1, nn.Identity(), groups=half)
        self.project = conv_bn(half, half, 1, 1, nn.Identity())
        self.feed = nn.Sequential(silu_conv(half, c), conv_bn(c, half, 1, 1, nn.Identity()))

    def forward(self, x: Tensor) -> Tensor:
        kept, x = self.enter(x).chunk(2, 1)
        batch, _, height, width = x.shape
        q, k, v = self.qkv(x).view(batch, self.heads, 128, height * width).split((32, 32, 64), 2)
        weights = (q.transpose(2, 3) @ k * 32**-0.5).softmax(3)
        x = x + self.project((v @ weights.transpose(2, 3)).view(x.shape) + self.position(v.reshape(x.shape)))
        return self.leave(torch.cat([kept, x + self.feed(x)], 1))


class Yolo11sSeg(Detector):
    """The outputs are [batch, 116, 8400], ending in 32 mask coefficients, and prototypes [batch, 32, 160, 160]."""

    def __init__(self) -> None:
        super().__init__()
        self.p3 = nn.Sequential(
            silu_conv(3, 32, 3, 2), silu_conv(32, 64, 3, 2), c3k2(64, 128, 32),
            silu_conv(128, 128, 3, 2), c3k2(128, 256, 64),
        )  # fmt: skip
        self.p4 = nn.Sequential(silu_conv(256, 256, 3, 2), c3k2(256, 256, 128, True))
        self.p5 = nn.Sequential(silu_conv(256, 512, 3, 2), c3k2(512, 512, 256, True), Pyramid(512), C2psa(512))
        self.top4, self.top3 = c3k2(768, 256, 128), c3k2(512, 128, 64)
        self.down3, self.down4 = silu_conv(128, 128, 3, 2), silu_conv(256, 256, 3, 2)
        self.out4, self.out5 = c3k2(384, 256, 128), c3k2(768, 512, 256, True)
        self.boxes = nn.ModuleList(branch(c, 64) for c in (128, 256, 512))
        self.scores = nn.ModuleList(self.separable_branch(c) for c in (128, 256, 512))
        self.coefficients = nn.ModuleList(branch(c, 32) for c in (128, 256, 512))
        self.prototypes = nn.Sequential(
            silu_conv(128, 128, 3), nn.ConvTranspose2d(128, 128, 2, 2), silu_conv(128, 128, 3), silu_conv(128, 32)
        )
        self.decode = Decoder()
        for key, weight in self.named_parameters():
            if key.endswith(("body.1.1.weight", "project.1.weight", "feed.1.1.weight")):
                nn.init.constant_(weight, 0.2)  # damped residual branches, as training leaves them

    @staticmethod
    def separable_branch(c_in: int) -> nn.Sequential:
        return nn.Sequential(
            silu_conv(c_in, c_in, 3, groups=c_in), silu_conv(c_in, 128),
            silu_conv(128, 128, 3, groups=128), silu_conv(128, 128), nn.Conv2d(128, 80, 1),
        )  # fmt: skip

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        features = self.features(x)
        coefficients = [head(level).flatten(2) for head, level in zip(self.coefficients, features, strict=True)]
        return torch.cat([*self.detect(features), torch.cat(coefficients, 2)], 1), self.prototypes(features[0])
