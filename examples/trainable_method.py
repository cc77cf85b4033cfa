"""Train a small network of your own, and compare it with `profile`, alone and fused.

python examples/trainable_method.py DATASET
"""

import sys
from dataclasses import dataclass

import torch
from torch import nn

import offkey


class Frames(nn.Module):
    """From (batch, frames, 128) in dB to (batch, width): a code for each frame, averaged over time."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.BatchNorm1d(128), nn.Conv1d(128, width, 3), nn.ReLU())

    def forward(self, log_mel: torch.Tensor) -> torch.Tensor:
        return self.layers(log_mel.transpose(1, 2)).mean(dim=2)


@dataclass
class Mine:
    """Learns to tell apart the machines, their attributes, and copies that are shifted in frequency."""

    width: int = 64
    steps: int = 200

    def fit(self, segments) -> nn.Module:
        clips = [(torch.tensor(each.log_mel), (each.machine, each.attributes)) for each in segments]
        classes = sorted({kind for _, kind in clips})
        network, head = Frames(self.width), nn.Linear(self.width, 3 * len(classes))
        optimiser = torch.optim.Adam([*network.parameters(), *head.parameters()], 3e-3)
        for _ in range(self.steps):
            windows, targets = [], []
            for index in torch.randint(len(clips), (32,)):
                log_mel, kind = clips[index]
                first, shift = int(torch.randint(len(log_mel) - 7, ())), int(torch.randint(3, ()))
                windows.append(log_mel[first : first + 8].roll(2 * (shift - 1), dims=1))
                targets.append(3 * classes.index(kind) + shift)
            optimiser.zero_grad()
            nn.functional.cross_entropy(head(network(torch.stack(windows))), torch.tensor(targets)).backward()
            optimiser.step()
        return network


offkey.register("mine", Mine)

if __name__ == "__main__":
    print(offkey.benchmark(sys.argv[1:], ["mine", "profile", "profile+mine"]))
