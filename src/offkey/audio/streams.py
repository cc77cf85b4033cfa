"""Live sound: a network stream or a sound card, read by the same decoder as a file."""

import os
import re
from pathlib import Path
from typing import Literal, TypeAlias

import av

from offkey.audio.ffmpeg import Decoder
from offkey.errors import AudioError

SampleFormat: TypeAlias = Literal["s16", "s24", "s32", "f32"]

SCHEMES = ("rtsp", "rtsps", "http", "https", "rtmp", "rtmps", "rtp", "srt", "tcp", "udp")

_URL = re.compile(r"([a-z][a-z0-9+.-]+)://(.*)", re.IGNORECASE | re.DOTALL)
_HOST = re.compile(r"(?:[^/?#]*@)?((?:[\w.-]+|\[[\da-fA-F:]+\])(?::\d+)?)(?:[/?#][^@]*)?")
_CARD = re.compile(r"(alsa|pulse|oss|dshow|avfoundation):(.+)|((?:plug)?hw:.+)", re.IGNORECASE)
_ALSA_SETTINGS = Path("/usr/share/alsa/alsa.conf")

_OPTIONS = {
    # No `file`: a playlist from the network must not make FFmpeg read this computer's files.
    "protocol_whitelist": ",".join([*SCHEMES, "tls", "crypto", "httpproxy"]),
    "rtsp_transport": "tcp",  # over UDP, each lost packet is a click, and clicks are anomalies
    "allowed_media_types": "audio",
    "analyzeduration": "1000000",
}


def scheme(address: str) -> str | None:
    return match[1].lower() if (match := _URL.fullmatch(address)) else None


def is_stream(address: str) -> bool:
    """Whether this is a URL or a sound card, and not a path."""
    return bool(scheme(address) or _CARD.fullmatch(address))


def without_secrets(address: str) -> str:
    """Only a URL's scheme and host: cameras also take passwords in the path and the query."""
    if not (url := _URL.fullmatch(address)):
        return address
    host = _HOST.fullmatch(url[2])
    return f"{url[1].lower()}://{host[1] if host else '...'}"


def open_stream(
    address: str,
    timeout: float,
    channels: int = 1,
    *,
    ca_file: Path | None = None,
    sample_rate: int | None = None,
    sample_format: SampleFormat | None = None,
) -> Decoder:
    """Its blocks end when it closes, or sends no sound for `timeout` seconds. A card gives at least `channels`."""
    try:
        if url := _URL.fullmatch(address):
            lowered = f"{url[1].lower()}://{url[2]}"
            container = av.open(lowered, container_options=_OPTIONS, timeout=timeout, metadata_errors="replace")
        else:
            container = _open_card(address, channels)
    except av.FFmpegError as error:  # its own text holds the URL
        cause = "no answer in time" if isinstance(error, av.error.ExitError) else error.strerror
        raise AudioError(f"cannot open it: {cause}") from None
    for track in container.streams:
        if track not in container.streams.audio[:1]:  # or a camera's pictures would keep the timeout from running out
            track.discard = av.stream.Discard.all
    return Decoder(container, timeout)


def _open_card(address: str, channels: int) -> av.container.InputContainer:
    card = _CARD.fullmatch(address)
    assert card
    system, device = (card[1] or "alsa").lower(), card[2] or card[3]
    if system not in av.formats_available:
        raise AudioError(f"this computer's PyAV has no {system} input")
    if system == "alsa" and _ALSA_SETTINGS.exists():  # PyAV's own ALSA looks for them where it was built
        os.environ.setdefault("ALSA_CONFIG_PATH", str(_ALSA_SETTINGS))
        os.environ.setdefault("ALSA_CONFIG_DIR", str(_ALSA_SETTINGS.parent))
    try:
        return av.open(device, format=system, container_options={"channels": str(max(channels, 2))})
    except av.FFmpegError:
        if channels > 1:
            raise
        return av.open(device, format=system, container_options={"channels": "1"})
