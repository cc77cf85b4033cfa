"""What pretrained encoders take, worked out as their feature extractors in Transformers do, but with NumPy alone."""

import numpy as np
from numpy import fft
from numpy.lib.stride_tricks import sliding_window_view

from offkey.arrays import Floats
from offkey.features.spectra import hann, mel_power

FRAME, HOP = 400, 160  # samples, at 16 kHz


def standardised(samples: Floats) -> Floats:
    """For wav2vec 2.0."""
    return (samples - samples.mean()) / np.sqrt(samples.var() + 1e-7)


def whisper_log_mel(samples: Floats, bands: int, frames: int) -> Floats:
    """(bands, frames), of the sound followed by silence."""
    padded = np.pad(np.pad(samples, (0, frames * HOP - len(samples))), FRAME // 2, "reflect")
    power = np.abs(fft.rfft(sliding_window_view(padded, FRAME)[::HOP][:frames] * hann(FRAME))) ** 2
    bels = np.log10(np.maximum(mel_power(power, 16_000, 0, 8000, bands), 1e-10))
    return (np.maximum(bels, bels.max() - 8) + 4).T / 4


def kaldi_log_mel(samples: Floats, bands: int, frames: int) -> Floats:
    """(frames, bands) for AST: Kaldi's filter bank, followed by zeros."""
    windows = sliding_window_view(samples.astype(float), FRAME)[::HOP][:frames]
    windows = windows - windows.mean(axis=1, keepdims=True)
    emphasised = windows - 0.97 * np.hstack([windows[:, :1], windows[:, :-1]])
    power = np.abs(fft.rfft(emphasised * np.hanning(FRAME), 512)) ** 2
    mels = np.log1p(fft.rfftfreq(512, 1 / 16_000) / 700)[:, None]
    corners, step = np.linspace(np.log1p(20 / 700), np.log1p(8000 / 700), bands + 2, retstep=True)
    triangles = (1 - np.abs(mels - corners[1:-1]) / step).clip(0)
    levels = np.log(np.maximum(power @ triangles, np.finfo(np.float32).eps))
    return np.pad(levels, [(0, frames - len(levels)), (0, 0)])
