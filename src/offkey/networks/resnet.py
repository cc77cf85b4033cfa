"""The receptive-field-regularised ResNet in Table 1 of the AITHU report (Deng and others, 2021)."""

import torch
from torch import Tensor, nn


def convolution(inputs: int, outputs: int, kernel: int, stride: int = 1, groups: int = 1) -> nn.Sequential:
    """A convolution and its batch normalisation."""
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False), nn.BatchNorm2d(outputs)
    )


class ResidualBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, first_kernel: int, second_kernel: int) -> None:
        super().__init__()
        self.path = nn.Sequential(
            convolution(inputs, outputs, first_kernel),
            nn.ReLU(inplace=True),
            convolution(outputs, outputs, second_kernel),
        )
        self.shortcut = nn.Identity() if inputs == outputs else convolution(inputs, outputs, 1)

    def forward(self, maps: Tensor) -> Tensor:
        return torch.relu_(self.path(maps) + self.shortcut(maps))


class ResNet(nn.Module):
    """Table 1 up to its output convolution: (batch, frames, 128) to (batch, 4c, frames / 16, 8)."""

    def __init__(self, a: int = 3, b: int = 3, c: int = 64) -> None:
        super().__init__()
        self.width = 4 * c
        self.layers = nn.Sequential(
            convolution(1, c, 5, stride=2),
            nn.ReLU(inplace=True),
            ResidualBlock(c, c, 3, 1),
            nn.MaxPool2d(2),
            ResidualBlock(c, c, 3, 3),
            nn.MaxPool2d(2),
            ResidualBlock(c, c, 3, a),
            ResidualBlock(c, c, 3, b),
            nn.MaxPool2d(2),
            ResidualBlock(c, 2 * c, 1, 1),
            ResidualBlock(2 * c, 4 * c, 1, 1),
            ResidualBlock(4 * c, 4 * c, 1, 1),
        )

    def forward(self, windows: Tensor) -> Tensor:
        return self.layers(windows.unsqueeze(1))


def global_average() -> nn.Sequential:
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())


def output_layers(width: int, classes: int) -> nn.Sequential:
    """The last three rows of Table 1, with one channel for each class."""
    return nn.Sequential(convolution(width, classes, 1), global_average())
