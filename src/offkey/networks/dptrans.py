"""DPTrans, the dual-path Transformer of Bai, Wang and Chen (2021)."""

from torch import Tensor, nn
from torch.nn import functional

from offkey.features.spectra import MEL_BANDS


class Encoder(nn.Module):
    """Equation 1: a post-norm Transformer encoder layer, without positional encoding."""

    def __init__(self, width: int, heads: int, feed_forward: int) -> None:
        super().__init__()
        self.heads = heads
        self.query_key_value = nn.Linear(width, 3 * width)
        self.merge = nn.Linear(width, width)
        self.attention_norm = nn.LayerNorm(width)
        self.feed_forward = nn.Sequential(nn.Linear(width, feed_forward), nn.ReLU(), nn.Linear(feed_forward, width))
        self.output_norm = nn.LayerNorm(width)

    def attention(self, sequence: Tensor) -> Tensor:
        length, width = map(int, sequence.shape[1:])  # as constants, they keep the exported graph small
        query, key, value = (
            part.reshape(-1, length, self.heads, width // self.heads).transpose(1, 2)
            for part in self.query_key_value(sequence).split(width, dim=2)
        )
        scale = (width // self.heads) ** -0.5
        if self.training:
            heard = functional.scaled_dot_product_attention(query, key, value, scale=scale)
        else:  # the same, spelled out: its graph is quicker to export and to run
            heard = (query @ key.transpose(2, 3) * scale).softmax(dim=3) @ value
        return self.merge(heard.transpose(1, 2).reshape(-1, length, width))

    def forward(self, sequence: Tensor) -> Tensor:
        sequence = self.attention_norm(sequence + self.attention(sequence))
        return self.output_norm(sequence + self.feed_forward(sequence))


class DualPathBlock(nn.Module):
    """Equation 2: attention over frames, then over bands."""

    def __init__(self, frames: int, layers: int, heads: int, feed_forward: int) -> None:
        super().__init__()
        self.over_frames = nn.Sequential(*(Encoder(MEL_BANDS, heads, feed_forward) for _ in range(layers)))
        self.over_bands = nn.Sequential(*(Encoder(frames, heads, feed_forward) for _ in range(layers)))

    def forward(self, windows: Tensor) -> Tensor:
        return self.over_bands(self.over_frames(windows).transpose(1, 2)).transpose(1, 2)


class DPTrans(nn.Module):
    """Equation 3 up to its last layer: (batch, frames, 128) to (batch, 128)."""

    width = MEL_BANDS

    def __init__(self, frames: int, blocks: int = 3, layers: int = 1, heads: int = 8, feed_forward: int = 32) -> None:
        super().__init__()
        self.input_norm = nn.BatchNorm1d(MEL_BANDS)
        self.blocks = nn.Sequential(*(DualPathBlock(frames, layers, heads, feed_forward) for _ in range(blocks)))

    def forward(self, windows: Tensor) -> Tensor:
        windows = self.input_norm(windows.transpose(1, 2)).transpose(1, 2)
        return self.blocks(windows).amax(dim=1)
