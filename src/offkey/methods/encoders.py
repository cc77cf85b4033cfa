"""Running a stored encoder: from a segment to its states, as (time, frequency, width)."""

from typing import Literal

import numpy as np
from pydantic import BaseModel, Field, PositiveFloat

from offkey.arrays import Floats
from offkey.errors import OffkeyError
from offkey.features.corpus import covering_windows
from offkey.features.encoder_inputs import FRAME, HOP, kaldi_log_mel, standardised, whisper_log_mel
from offkey.features.spectra import MEL_BANDS, log_mel
from offkey.methods.graph import Graph

RATE = 16_000  # of every family
METADATA_KEY = "offkey.encoder"


class Encoder(BaseModel, frozen=True):
    """How to feed a model from Transformers. It is stored in the graph's metadata."""

    family: Literal["ast", "whisper", "wav2vec2"]
    frames: int = Field(default=3000, ge=1, le=100_000)  # of 10 ms: the most that one pass takes
    bands: int = Field(default=MEL_BANDS, ge=1, le=1024)
    normalise: bool = True
    mean: float = 0.0  # the rest is AST's
    deviation: PositiveFloat = 1.0
    patch: int = 16
    time_stride: int = Field(default=10, ge=1)

    def inputs(self, samples: Floats) -> Floats:
        if self.family == "whisper":
            return whisper_log_mel(samples, self.bands, self.frames)
        if self.family == "wav2vec2":
            return standardised(samples) if self.normalise else samples
        levels = kaldi_log_mel(samples, self.bands, self.frames)
        return (levels - self.mean) / (2 * self.deviation) if self.normalise else levels

    def states(self, graph: Graph, samples: Floats) -> Floats:
        """Longer sound is cut into equal parts. States of the padding are left out."""
        longest = self.frames * HOP + (FRAME - HOP if self.family == "ast" else 0)
        parts = np.array_split(np.resize(samples, max(len(samples), FRAME)), -(-len(samples) // longest))
        return np.concatenate([self._of_sound(graph.run(self.inputs(each)[None])[0][0], len(each)) for each in parts])

    def _of_sound(self, tokens: Floats, samples: int) -> Floats:
        if self.family == "wav2vec2":
            return tokens[:, None]
        if self.family == "whisper":
            return tokens[: -(-samples // (2 * HOP)), None]

        def patches(frames: int) -> int:
            return max(1, (frames - self.patch) // self.time_stride + 1)

        # Two class tokens, and then each frequency's patches.
        grid = tokens[2:].reshape(-1, patches(self.frames), tokens.shape[1]).transpose(1, 0, 2)
        return grid[: patches((samples - FRAME) // HOP + 1)]


def states_of_own_file(graph: Graph, samples: Floats, rate: int, output: int) -> Floats:
    """A user's graph takes a waveform, or log-mel frames. Where its length is fixed, windows cover the sound."""
    shape = graph.input_shape
    if len(shape) == 3 and shape[2] == MEL_BANDS and shape[1] != 1:
        heard = log_mel(samples, rate)
        windows = [each[None] for each in covering_windows(heard, shape[1] or len(heard))]
    elif shape and all(size == 1 for size in shape[1:-1]):
        leading = (1,) * (len(shape) - 1)
        windows = [each.reshape(*leading, -1) for each in covering_windows(samples[:, None], shape[-1] or len(samples))]
    else:
        raise OffkeyError(f"the encoder must take (batch, samples) or (batch, frames, {MEL_BANDS}), not {shape}")
    outputs = [graph.run(each)[output] for each in windows]
    if not 1 <= outputs[0].ndim <= 3:
        raise OffkeyError(f"the encoder must give (batch, width) or (batch, frames, width), not {outputs[0].shape}")
    return np.concatenate([each.reshape(-1, 1, each.shape[-1]) for each in outputs])
