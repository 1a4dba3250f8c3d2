"""Whole training steps against PyTorch's. Each starts from PyTorch's weights and optimizer state."""

import numpy as np
import pytest
import torch
from safetensors.numpy import save_file
from torch import nn
from torch.nn import functional as F
from training import FP16, FP32, TF32, Checkpoint, Layer, Optimizer, Step, Variable


def block(inputs, outputs, stride=1):
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU())


class Skip(nn.Sequential):
    """Joins its input to what its layers make of it."""

    def forward(self, x):
        return torch.cat([x, super().forward(x)], 1)


class Residual(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)


def mlp():
    return nn.Sequential(nn.Linear(50, 64), nn.ReLU(), nn.Linear(64, 40), nn.LayerNorm(40), nn.GELU(), nn.Linear(40, 5))


def cnn():
    body = block(3, 16), nn.MaxPool2d(3, 2, 1), Residual(block(16, 16)), block(16, 24, 2)
    return nn.Sequential(*body, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(24, 5))


def unet():
    inner = Skip(nn.MaxPool2d(2), block(16, 32), nn.Upsample(scale_factor=2))
    outer = Skip(nn.MaxPool2d(2), block(8, 16), inner, block(48, 16), nn.ConvTranspose2d(16, 8, 2, 2))
    return nn.Sequential(block(3, 8), outer, block(16, 8), nn.Conv2d(8, 5, 1))


MODELS = {
    "mlp": (mlp, (17, 50), (17,)),
    "cnn": (cnn, (6, 3, 21, 18), (6,)),
    "unet": (unet, (3, 3, 16, 20), (3, 16, 20)),
}
OPTIMIZERS = {
    "sgd": (torch.optim.SGD, {"momentum": 0.9, "nesterov": True, "weight_decay": 1e-2}),
    "adam": (torch.optim.Adam, {"weight_decay": 1e-2}),
    "adamw": (torch.optim.AdamW, {"weight_decay": 0.1}),
}
FUNCTIONS = {
    nn.ReLU: lambda m, x: x.relu(),
    nn.GELU: lambda m, x: x.gelu(),
    nn.MaxPool2d: lambda m, x: x.max_pool(*[m.kernel_size, m.stride, m.padding] * 2),
    nn.AdaptiveAvgPool2d: lambda m, x: x.adaptive_average_pool(1, 1),
    nn.Flatten: lambda m, x: x.flatten(1, -1),
    nn.Upsample: lambda m, x: x.upsample_nearest(2.0, 2.0),
}


def layer_like(m):
    if isinstance(m, nn.Linear):
        return Layer.of("linear", inputs=m.in_features, outputs=m.out_features)
    if isinstance(m, nn.BatchNorm2d | nn.LayerNorm):
        return Layer.of("layer_norm" if isinstance(m, nn.LayerNorm) else "batch_norm", inputs=len(m.weight))
    sizes = {"inputs": m.in_channels, "outputs": m.out_channels, "window": m.kernel_size, "bias": m.bias is not None}
    return Layer.of("conv_transpose2d" if m.transposed else "conv2d", stride=m.stride, padding=m.padding, **sizes)


class Twin:
    """A PyTorch model in Kiln's layers."""

    def __init__(self, model, device):
        self.model = model
        self.layers = {m: layer_like(m) for m in model.modules() if hasattr(m, "weight")}
        named = ((name, self.layers[m]) for name, m in model.named_modules() if m in self.layers)
        self.tensors = {f"{name}.{own}": tensor for name, layer in named for own, tensor in layer.tensors().items()}
        self.parameters = [self.tensors[name] for name, _ in model.named_parameters()]
        for name, tensor in self.tensors.items():
            tensor.move(device)
            tensor.assign(model.state_dict()[name].numpy())

    def apply(self, m, x):
        if not isinstance(m, nn.Sequential):
            return self.layers[m](x) if m in self.layers else FUNCTIONS[type(m)](m, x)
        y = x
        for child in m:
            y = self.apply(child, y)
        return x.concat(y, 1) if isinstance(m, Skip) else x.add(y) if isinstance(m, Residual) else y

    def loss(self, x, labels):
        return self.apply(self.model, x).cross_entropy(labels, 0, -100, 0.0)


def batches(name, count):
    rng = np.random.default_rng(3)
    _, shape, label_shape = MODELS[name]
    return [(rng.normal(size=shape).astype(np.float32), rng.integers(0, 5, label_shape)) for _ in range(count)]


def pytorch_step(model, optimizer, x, labels, clip=None):
    optimizer.zero_grad()
    loss = F.cross_entropy(model(torch.tensor(x)), torch.tensor(labels))
    loss.backward()
    if clip:
        nn.utils.clip_grad_norm_(model.parameters(), clip)
    optimizer.step()
    return loss.item()


def state_of(model):
    return {name: tensor.numpy().copy() for name, tensor in model.state_dict().items()}


def copy_state(model, optimizer, twin, ours, kind, path):
    tensors = state_of(model) | {"optimizer.learning_rate": np.float64(ours.info.learning_rate)}
    tensors |= {"optimizer.loss_scale": np.float64(1024), "optimizer.random_state": np.zeros(2, np.int64)}
    tensors |= {f"optimizer.{name}": np.int64(ours.info.steps) for name in ("steps", "steps_at_scale")}
    for name, parameter in model.named_parameters():
        tensors |= {f"optimizer.{name}.{key}": value.numpy() for key, value in optimizer.state[parameter].items()}
        tensors[f"optimizer.{name}.step"] = np.int64(ours.info.steps)
    title = {"sgd": "SGD", "adam": "Adam", "adamw": "AdamW"}[kind]
    save_file(
        {name: np.asarray(value) for name, value in tensors.items()},
        path,
        {"kiln.format": "1", "kiln.optimizer": title},
    )
    Checkpoint(path).restore(twin.tensors, ours)


def eager_step(twin, optimizer):
    def step(x, labels):
        optimizer.zero_grad()
        loss = twin.loss(x, labels)
        loss.backward()
        optimizer.step()
        return loss

    return step


def update_error(twin, before, after, names):
    ours = np.concatenate([(twin.tensors[name].numpy() - before[name]).ravel() for name in names])
    theirs = np.concatenate([(after[name] - before[name]).ravel() for name in names])
    return np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)


@pytest.mark.parametrize("form", ["eager", "compiled"])
@pytest.mark.parametrize("kind", OPTIMIZERS)
@pytest.mark.parametrize("name", MODELS)
def test_twenty_steps_match_pytorch(name, kind, form, device, tmp_path, report):
    torch.manual_seed(0)
    model = MODELS[name][0]()
    make, settings = OPTIMIZERS[kind]
    theirs, twin = make(model.parameters(), lr=1e-2, **settings), Twin(model, device)
    ours = Optimizer(kind, twin.parameters, learning_rate=1e-2, **settings)
    step = Step(ours, twin.loss) if form == "compiled" else eager_step(twin, ours)
    worst = 0
    for x, labels in batches(name, 20):
        copy_state(model, theirs, twin, ours, kind, tmp_path / "state.safetensors")
        before = state_of(model)
        expected = pytorch_step(model, theirs, x, labels)
        assert step(Variable.of(x, device), Variable.of(labels, device)).numpy() == pytest.approx(expected, rel=1e-3)
        worst = max(worst, *(update_error(twin, before, state_of(model), [tensor]) for tensor in before))
    report(f"PyTorch's update of each tensor is within {worst:.1e}")
    assert worst <= 1e-3


@pytest.mark.parametrize("form", ["eager", "compiled"])
def test_clipping_and_a_schedule_match_pytorch(form, device):
    torch.manual_seed(0)
    model = mlp()
    theirs, twin, start = torch.optim.SGD(model.parameters(), 0.3, 0.8), Twin(model, device), state_of(model)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(theirs, 12, 0.03)
    settings = {"schedule": 3, "schedule_steps": 12, "schedule_factor": 0.1, "max_gradient_norm": 1.5}
    ours = Optimizer("sgd", twin.parameters, learning_rate=0.3, momentum=0.8, **settings)
    step = Step(ours, twin.loss) if form == "compiled" else eager_step(twin, ours)
    for x, labels in batches("mlp", 12):
        assert ours.info.scheduled_rate == pytest.approx(schedule.get_last_lr()[0])
        pytorch_step(model, theirs, x, labels, clip=1.5)
        schedule.step()
        step(Variable.of(x, device), Variable.of(labels, device))
    assert update_error(twin, start, state_of(model), start) <= 1e-4


@pytest.mark.parametrize("name", MODELS)
def test_reduced_precision_is_as_near_to_fp32_as_pytorch_gets(name, device, report):
    """The limit is twice the error of PyTorch's mixed precision. ReLUs that flip make that far more than FP16's."""

    def start():
        torch.manual_seed(0)
        return MODELS[name][0]()

    ((x, labels),) = batches(name, 1)
    exact, mixed = start(), start()
    before, names = state_of(exact), [own for own, _ in exact.named_parameters()]
    loss = pytorch_step(exact, torch.optim.SGD(exact.parameters(), 1), x, labels)
    with torch.autocast("cpu", torch.float16):
        (F.cross_entropy(mixed(torch.tensor(x)), torch.tensor(labels)) * 1024).backward()
    torch.optim.SGD(mixed.parameters(), 1 / 1024).step()
    limit = 2 * update_error(Twin(mixed, "cpu"), before, state_of(exact), names)
    for precision in (FP32, TF32, FP16):
        twin = Twin(start(), device)
        step = Step(Optimizer("sgd", twin.parameters, learning_rate=1), twin.loss, precision)
        assert step(Variable.of(x, device), Variable.of(labels, device)).numpy() == pytest.approx(loss, rel=2e-3)
        error = update_error(twin, before, state_of(exact), names)
        report(f"precision {precision}: the update is within {error:.1e} of FP32's, and the limit is {limit:.1e}")
        assert error <= limit
