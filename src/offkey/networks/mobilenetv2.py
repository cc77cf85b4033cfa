"""MobileNetV2 (Sandler and others, 2018), the classifier baseline of DCASE 2021."""

from torch import Tensor, nn

from offkey.networks.resnet import convolution, global_average

# Table 2 of the paper: expansion, channels, blocks, stride of the first block.
STAGES = [(1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1)]


class InvertedResidual(nn.Module):
    def __init__(self, inputs: int, outputs: int, expansion: int, stride: int) -> None:
        super().__init__()
        hidden = inputs * expansion
        expand = [convolution(inputs, hidden, 1), nn.ReLU6(inplace=True)] if expansion > 1 else []
        self.path = nn.Sequential(
            *expand,
            convolution(hidden, hidden, 3, stride, groups=hidden),
            nn.ReLU6(inplace=True),
            convolution(hidden, outputs, 1),
        )
        self.has_shortcut = stride == 1 and inputs == outputs

    def forward(self, maps: Tensor) -> Tensor:
        return maps + self.path(maps) if self.has_shortcut else self.path(maps)


class MobileNetV2(nn.Module):
    """(batch, frames, 128) to (batch, 1280)."""

    width = 1280

    def __init__(self, multiplier: float = 0.5) -> None:
        super().__init__()

        def scaled(channels: int) -> int:
            return max(8, int(channels * multiplier + 4) // 8 * 8)

        inputs = scaled(32)
        layers: list[nn.Module] = [convolution(1, inputs, 3, stride=2), nn.ReLU6(inplace=True)]
        for expansion, channels, blocks, stride in STAGES:
            for block in range(blocks):
                layers.append(InvertedResidual(inputs, scaled(channels), expansion, 1 if block else stride))
                inputs = scaled(channels)
        layers += [convolution(inputs, self.width, 1), nn.ReLU6(inplace=True), global_average()]
        self.layers = nn.Sequential(*layers)

    def forward(self, windows: Tensor) -> Tensor:
        return self.layers(windows.unsqueeze(1))
