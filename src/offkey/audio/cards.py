"""Opening a sound card the same way every time."""

import os
import re
import sysconfig
from functools import partial
from pathlib import Path
from typing import Literal, TypeAlias

import av
from av.container import InputContainer

from offkey.errors import AudioError

SampleFormat: TypeAlias = Literal["s16", "s24", "s32", "f32"]

CARD = re.compile(r"(alsa|pulse|oss|dshow|avfoundation):(.+)|((?:plug)?hw:.+)", re.IGNORECASE)

_ALSA_SETTINGS = "/usr/share/alsa"
_LIBRARIES = (f"/usr/lib/{sysconfig.get_config_var('MULTIARCH')}", "/usr/lib64", "/usr/lib")


def open_card(
    address: str, channels: int, sample_rate: int | None, sample_format: SampleFormat | None
) -> InputContainer:
    card = CARD.fullmatch(address)
    assert card
    system, device = (card[1] or "alsa").lower(), card[2] or card[3]
    if system not in av.formats_available:
        raise AudioError(f"this computer's PyAV has no {system} input")
    if system == "alsa":
        _use_the_systems_alsa_files()
    form, options = system, {"sample_rate": str(sample_rate)} if sample_rate else {}
    if sample_format and system in ("alsa", "pulse"):
        form = f"{system}:pcm_{sample_format}le"
    elif sample_format and system == "dshow" and sample_format != "f32":
        options["sample_size"] = sample_format[1:]
    elif sample_format:
        raise AudioError(f"{system} cannot be set to the sample format {sample_format}: leave sample_format out")

    container = _with_own_channels(partial(_open, device, form, options), channels)
    rates = [track.rate for track in container.streams.audio[:1]]
    if sample_rate and rates not in ([], [sample_rate]):  # a driver takes the nearest without a word
        container.close()
        raise AudioError(f"it records at {rates[0]} Hz, and cannot be set to {sample_rate} Hz")
    return container


def _open(device: str, form: str, options: dict[str, str], channels: int) -> InputContainer:
    return av.open(device, format=form, container_options=options | {"channels": str(channels)})


def _with_own_channels(open_with: partial[InputContainer], channels: int) -> InputContainer:
    """In mono, a driver averages a stereo card's inputs, so mono is only for a card that takes nothing else.

    A failure does not tell its cause, and ALSA's first open fails if one of its hooks cannot be loaded.
    """
    wanted = max(channels, 2)
    try:
        return open_with(wanted)
    except av.FFmpegError:
        if channels > 1:
            return open_with(wanted)
    open_with(1).close()  # the card is there and free, so the next failure is about its channels
    try:
        return open_with(wanted)
    except av.FFmpegError:
        return open_with(1)


def _use_the_systems_alsa_files() -> None:
    """PyAV's own ALSA looks for settings and plugins where it was built: under /tmp, where anyone can put some."""
    folders = [Path(library, "alsa-lib") for library in _LIBRARIES]
    os.environ.setdefault("ALSA_PLUGIN_DIR", str(next(filter(Path.is_dir, folders), folders[-1])))
    os.environ.setdefault("ALSA_CONFIG_DIR", _ALSA_SETTINGS)
    os.environ.setdefault("ALSA_CONFIG_PATH", f"{_ALSA_SETTINGS}/alsa.conf")
