"""torchvision's models, with weights that act as trained ones do where the initial ones would not."""

from typing import Any

from torch import Tensor, nn


def stock(name: str, **options: object) -> Any:
    import torchvision  # here, because it takes seconds to load

    return torchvision.models.get_model(name, **options)


def fill(model: nn.Module, suffix: str, value: float) -> nn.Module:
    for key, weight in model.named_parameters():
        if key.endswith(suffix):
            nn.init.constant_(weight, value)
    return model


def resnet50() -> nn.Module:
    return fill(stock("resnet50"), "bn3.weight", 0.2)  # damped residual branches, as training leaves them


def mobilenet_v3() -> nn.Module:
    model = stock("mobilenet_v3_large")
    for block in model.features[1:-1]:
        if block.use_res_connect:
            nn.init.constant_(block.block[-1][1].weight, 0.2)
    return model


def convnext_tiny() -> nn.Module:
    return fill(stock("convnext_tiny"), "layer_scale", 0.5)  # it starts at 1e-6, which would hide the branches


def vit_b16() -> nn.Module:
    model = stock("vit_b_16")
    for zeros in (model.heads.head.weight, model.class_token):
        nn.init.normal_(zeros, std=0.02)
    return model


class DeepLabV3(nn.Module):
    """On ResNet-50, with 21 classes and no auxiliary head."""

    def __init__(self) -> None:
        super().__init__()
        self.model = stock("deeplabv3_resnet50", weights_backbone=None, aux_loss=False)
        fill(self.model, "bn3.weight", 0.2)
        # Noise has nearly the same mean in every image, so BatchNorm cannot be fitted after the global pool.
        # This is the convolution that it would be folded into.
        pooling = self.model.classifier[0].convs[-1]
        pooling[1], pooling[2] = nn.Conv2d(2048, 256, 1), nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return self.model(x)["out"]
