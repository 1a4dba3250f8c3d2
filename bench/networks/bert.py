"""BERT-base."""

from torch import Tensor, nn
from torch.nn import functional as F


class BertBase(nn.Module):
    """Twelve encoder layers; token id 0 is padding and is masked out of attention."""

    def __init__(self) -> None:
        super().__init__()
        self.words, self.places = nn.Embedding(30522, 768), nn.Embedding(512, 768)
        self.norm = nn.LayerNorm(768, 1e-12)
        shapes = {"qkv": (768, 2304), "out": (768, 768), "wide": (768, 3072), "narrow": (3072, 768)}
        self.layers = nn.ModuleList(
            nn.ModuleDict(
                {name: nn.Linear(*shape) for name, shape in shapes.items()}
                | {name: nn.LayerNorm(768, 1e-12) for name in ("norm1", "norm2")}
            )
            for _ in range(12)
        )

    def forward(self, ids: Tensor) -> Tensor:
        length = ids.shape[1]
        x = self.norm(self.words(ids) + self.places.weight[:length])
        mask = (ids == 0).to(x.dtype)[:, None, None, :] * -1e4
        for layer in self.layers:
            assert isinstance(layer, nn.ModuleDict)
            q, k, v = layer["qkv"](x).view(-1, length, 3, 12, 64).permute(2, 0, 3, 1, 4).unbind(0)
            mixed = F.scaled_dot_product_attention(q, k, v, mask).transpose(1, 2).flatten(2)
            x = layer["norm1"](x + layer["out"](mixed))
            x = layer["norm2"](x + layer["narrow"](F.gelu(layer["wide"](x))))
        return x
