"""The layers that several architectures share."""

from torch import nn


def conv_bn(c_in: int, c_out: int, kernel: int, stride: int, act: nn.Module, groups: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(c_in, c_out, kernel, stride, kernel // 2, groups=groups, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(c_out), act)


def silu_conv(c_in: int, c_out: int, kernel: int = 1, stride: int = 1, groups: int = 1) -> nn.Sequential:
    return conv_bn(c_in, c_out, kernel, stride, nn.SiLU(), groups)
