"""The vision benchmark's work in OpenCV and PyTorch, and in OpenCV and ONNX Runtime as the reference.

On a GPU the model is FP16 and channels-last, with BatchNorm folded and cuDNN autotuned. Bytes are uploaded, one CUDA
graph holds the colour conversion, the model and the decoding, and only the best candidates or the mask come back.
"""

import time
from collections.abc import Callable

import cv2
import numpy as np
import torch
from cases import Array
from cuda_timing import captured
from peers import fold_batch_norms
from torch import Tensor, nn

SIZE, FILL, IOU, MOST_CANDIDATES = 640, 114, 0.7, 300


class Letterbox:
    """Fits frames of one size, wider than tall, into a buffer that is padded once."""

    def __init__(self, frame: Array, buffer: Array) -> None:
        self.height, self.width = frame.shape[:2]
        self.scale = SIZE / self.width
        rows = round(self.height * self.scale)
        self.top = (SIZE - rows) // 2
        buffer[...] = FILL
        self.content = buffer[self.top : self.top + rows]

    def fill(self, frame: Array) -> None:
        cv2.resize(frame, (SIZE, len(self.content)), dst=self.content, interpolation=cv2.INTER_LINEAR)

    def detections(self, candidates: Array, confidence: float) -> Array:
        """From rows of cx, cy, w, h, score and class in the input to x1, y1, x2, y2, score and class in the frame."""
        rows = candidates[candidates[:, 4] > confidence]
        rows[:, :2] -= rows[:, 2:4] / 2
        apart = rows[:, :4].astype(np.float64)
        apart[:, 0] += 4 * SIZE * rows[:, 5]  # so that classes never suppress each other
        rows = rows[np.asarray(cv2.dnn.NMSBoxes(apart.tolist(), rows[:, 4].tolist(), 0.0, IOU), np.intp).ravel()]
        rows[:, 2:4] += rows[:, :2]
        corners = (rows[:, :4] - (0, self.top, 0, self.top)) / self.scale
        rows[:, :4] = corners.clip(0, (self.width, self.height, self.width, self.height))
        return rows


def best_candidates(output: Tensor) -> Tensor:
    scores, classes = output[0, 4:].max(0)
    scores, anchors = scores.topk(MOST_CANDIDATES)
    return torch.cat([output[0, :4, anchors].T.float(), scores[:, None], classes[anchors, None]], 1)


def class_map(output: Tensor) -> Tensor:
    return output[0].argmax(0).to(torch.uint8)


def as_input(bgr: Tensor, dtype: torch.dtype) -> Tensor:
    """Permuting leaves it channels-last."""
    return (bgr.flip(2).to(dtype) / 255).unsqueeze(0).permute(0, 3, 1, 2)


class Model:
    """From BGR bytes on the host to a decoded result on the host."""

    def __init__(self, model: nn.Module, shape: tuple[int, ...], decode: Callable[[Tensor], Tensor], gpu: bool) -> None:
        device, dtype = ("cuda", torch.float16) if gpu else ("cpu", torch.float32)
        torch.backends.cudnn.benchmark = True
        self.model = fold_batch_norms(model).to(device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.gpu = gpu
        self.pixels = torch.zeros(shape, dtype=torch.uint8, device=device)

        @torch.no_grad()
        def step() -> None:
            self.decoded = decode(self.model(as_input(self.pixels, dtype)))

        step()
        self.step = captured(step) if gpu else step
        self.result = torch.empty(self.decoded.shape, dtype=self.decoded.dtype, pin_memory=gpu)

    def __call__(self, bgr: Tensor) -> Array:
        self.pixels.copy_(bgr, non_blocking=True)
        self.step()
        self.result.copy_(self.decoded, non_blocking=True)
        if self.gpu:
            torch.cuda.synchronize()
        return self.result.numpy()


def detector(network: nn.Module, frame: Array, confidence: float, gpu: bool) -> Callable[[Tensor], Array]:
    staging = torch.empty((SIZE, SIZE, 3), dtype=torch.uint8, pin_memory=gpu)
    letterbox, model = Letterbox(frame, staging.numpy()), Model(network, staging.shape, best_candidates, gpu)

    def detect(bgr: Tensor) -> Array:
        letterbox.fill(bgr.numpy())
        return letterbox.detections(model(staging), confidence)

    return detect


def wall_times(predict: Callable[[Tensor], Array], frame: Tensor, count: int) -> tuple[list[float], Array]:
    """Each run's milliseconds, and the last result."""
    times = []
    for _ in range(count):
        start = time.perf_counter()
        result = predict(frame)
        times.append(1000 * (time.perf_counter() - start))
    return times, result.copy()
