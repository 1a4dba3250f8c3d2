"""UNet."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from networks.blocks import conv_bn


class UNet(nn.Module):
    """Four levels, 64 to 1024 channels, two classes."""

    def __init__(self) -> None:
        super().__init__()
        widths = [64, 128, 256, 512, 1024]
        self.down = nn.ModuleList(self.block(a, b) for a, b in pairwise([3, *widths]))
        self.up = nn.ModuleList(nn.ConvTranspose2d(w * 2, w, 2, 2) for w in widths[-2::-1])
        self.merge = nn.ModuleList(self.block(w * 2, w) for w in widths[-2::-1])
        self.head = nn.Conv2d(64, 2, 1)

    @staticmethod
    def block(c_in: int, c_out: int) -> nn.Sequential:
        return nn.Sequential(conv_bn(c_in, c_out, 3, 1, nn.ReLU()), conv_bn(c_out, c_out, 3, 1, nn.ReLU()))

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for level, block in enumerate(self.down):
            x = block(F.max_pool2d(x, 2) if level else x)
            skips.append(x)
        for up, merge, skip in zip(self.up, self.merge, skips[-2::-1], strict=True):
            x = merge(torch.cat([skip, up(x)], 1))
        return self.head(x)
