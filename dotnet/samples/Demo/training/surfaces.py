"""Generates images of brushed metal with scratches, pits and stains, and their true masks."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Plane = NDArray[np.float64]
Size = tuple[int, int]

PIXELS_PER_DEFECT = 9000


def noise(rng: Generator, size: Size, along: float, across: float, angle: float = 0.0) -> Plane:
    """Unit-variance noise, blurred by `along` pixels in the direction `angle` and by `across` at right angles."""
    fy, fx = np.fft.fftfreq(size[0])[:, None], np.fft.rfftfreq(size[1])[None, :]
    u, v = fx * np.cos(angle) + fy * np.sin(angle), fy * np.cos(angle) - fx * np.sin(angle)
    gain = np.exp(-2 * np.pi**2 * ((u * along) ** 2 + (v * across) ** 2))
    field = np.fft.irfft2(np.fft.rfft2(rng.standard_normal(size)) * gain, size)
    return np.asarray((field - field.mean()) / field.std())


def offsets(rng: Generator, size: Size) -> tuple[Plane, Plane]:
    """Each pixel's coordinates in a frame with a random origin and rotation."""
    y = np.arange(size[0])[:, None] - rng.uniform(0.05, 0.95) * size[0]
    x = np.arange(size[1])[None, :] - rng.uniform(0.05, 0.95) * size[1]
    angle = rng.uniform(0, 2 * np.pi)
    return x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)


def brushed_metal(rng: Generator, size: Size) -> Plane:
    angle = rng.choice([0, np.pi / 2]) + rng.normal(0, 0.15)
    grain = noise(rng, size, rng.uniform(10, 30), 0.5, angle) + 0.5 * noise(rng, size, 40, 2, angle)
    sheen = np.cos(offsets(rng, size)[0] / rng.uniform(60, 160))
    gray = rng.uniform(0.45, 0.68) + rng.uniform(0.03, 0.13) * sheen + rng.uniform(0.015, 0.04) * grain
    return np.asarray(gray[..., None] * (1 + rng.uniform(-0.04, 0.04) * np.array([1, 0, -1])))


def scratch(rng: Generator, size: Size) -> tuple[Plane, Plane]:
    """Like `pit` and `stain`, returns how much of each pixel is covered, and the factor on its colour there."""
    u, v = offsets(rng, size)
    half_width = rng.uniform(1.1, 2.4) * np.sqrt(np.clip(1 - (u / rng.uniform(25, 85)) ** 4, 0, 1))
    cover = np.clip(half_width - np.abs(v - rng.normal(0, 0.003) * u**2) + 0.5, 0, 1) * (half_width > 0)
    return cover, np.full(3, rng.uniform(1.3, 1.6) if rng.random() < 0.5 else rng.uniform(0.45, 0.72))


def pit(rng: Generator, size: Size) -> tuple[Plane, Plane]:
    u, v = offsets(rng, size)
    radius = rng.uniform(2.5, 7)
    cover = np.clip(radius - np.hypot(u, v * rng.uniform(1, 1.4)) + 0.5, 0, 1)
    lit_from_one_side = rng.uniform(0.35, 0.6) + 0.2 * np.clip(u / radius, -1, 1)
    return cover, lit_from_one_side[..., None]


def stain(rng: Generator, size: Size) -> tuple[Plane, Plane]:
    u, v = offsets(rng, size)
    radius = rng.uniform(9, 24) * (1 + 0.18 * noise(rng, size, 6, 6))
    cover = np.clip((radius - np.hypot(u, v * rng.uniform(1, 1.7))) / 4 + 0.5, 0, 1)
    rust = 1 - rng.uniform(0.6, 1.2) * np.array([0.1, 0.22, 0.36])
    return cover, rust + 0.03 * noise(rng, size, 1.5, 1.5)[..., None]


def surface(rng: Generator, size: Size) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
    """An RGB image of `size` (height, width), and a mask of the pixels that a defect covers by more than half."""
    image, mask = brushed_metal(rng, size), np.zeros(size, dtype=np.bool_)
    for _ in range(rng.poisson(size[0] * size[1] / PIXELS_PER_DEFECT)):
        cover, factor = (scratch, pit, stain)[rng.choice(3, p=[0.4, 0.38, 0.22])](rng, size)
        image *= 1 + cover[..., None] * (factor - 1)
        mask |= cover > 0.5
    image += rng.normal(0, rng.uniform(0.004, 0.02), (*size, 1))
    return np.round(np.clip(image, 0, 1) * 255).astype(np.uint8), mask
