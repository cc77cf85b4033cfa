"""Live sound: a network stream or a sound card, read by the same decoder as a file."""

import errno
import re
import ssl
from functools import partial
from http.client import HTTPException
from io import BytesIO
from pathlib import Path
from urllib.request import urlopen

import av

from offkey.audio.cards import CARD, SampleFormat, open_card
from offkey.audio.ffmpeg import Decoder
from offkey.errors import AudioError

SCHEMES = ("rtsp", "rtsps", "http", "https", "rtmp", "rtmps", "rtp", "tcp", "udp")
TLS_SCHEMES = ("https", "rtsps", "rtmps")

_URL = re.compile(r"([a-z][a-z0-9+.-]+)://(.*)", re.IGNORECASE | re.DOTALL)
_HOST = re.compile(r"(?:[^/?#]*@)?((?:[\w.-]+|\[[\da-fA-F:]+\])(?::\d+)?)(?:[/?#][^@]*)?")
_PLAYLIST = re.compile(r"[^?#]*\.m3u8?([?#]|$)", re.IGNORECASE)
_LARGEST_PART = 200_000_000  # bytes of a playlist's few seconds

_OPTIONS = {
    # No `file`: a playlist from the network must not make FFmpeg read this computer's files.
    "protocol_whitelist": ",".join([*SCHEMES, "tls", "crypto", "httpproxy"]),
    "rtsp_transport": "tcp",  # over UDP, each lost packet is a click, and clicks are anomalies
    "allowed_media_types": "audio",
    "analyzeduration": "1000000",
    "tls_verify": "1",
}

_UNTRUSTED = (
    "its host is unknown, or its certificate is not trusted, out of date or for another name; "
    "for a camera's own certificate, set ca_file"
)


def scheme(address: str) -> str | None:
    return match[1].lower() if (match := _URL.fullmatch(address)) else None


def is_stream(address: str) -> bool:
    """Whether this is a URL or a sound card, and not a path."""
    return bool(scheme(address) or CARD.fullmatch(address))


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
    """Its blocks end when it closes, or sends no sound for `timeout` seconds. A card gives at least `channels`.

    `ca_file` holds the certificates to trust, in place of the system's. The rate and format are those of a card.
    """
    try:
        if url := _URL.fullmatch(address):
            container = _open_url(url[1].lower(), url[2], timeout, ca_file)
        else:
            container = open_card(address, channels, sample_rate, sample_format)
    except av.FFmpegError as error:  # its own text holds the URL
        cause = "no answer in time" if isinstance(error, av.error.ExitError) else error.strerror
        if error.errno == errno.EIO and scheme(address) in TLS_SCHEMES:  # FFmpeg gives no more than that
            cause = _UNTRUSTED
        raise AudioError(f"cannot open it: {cause}") from None
    for track in container.streams:
        if track not in container.streams.audio[:1]:  # or a camera's pictures would keep the timeout from running out
            track.discard = av.stream.Discard.all
    return Decoder(container, timeout)


def _open_url(protocol: str, rest: str, timeout: float, ca_file: Path | None) -> av.container.InputContainer:
    # On Linux, PyAV's own TLS library looks for the system's certificates where only Red Hat keeps them.
    trusted = ca_file or ssl.get_default_verify_paths().cafile
    options = _OPTIONS | ({"ca_file": str(trusted)} if trusted else {})
    url, fetch = f"{protocol}://{rest}", None
    # FFmpeg verifies no certificate for the parts of an HLS playlist.
    is_playlist = bool(_PLAYLIST.match(rest))
    if is_playlist and protocol == "https":
        fetch = partial(_fetch, ssl.create_default_context(cafile=ca_file), timeout)
        options["http_persistent"] = "0"
    elif is_playlist:
        options["protocol_whitelist"] = "http,tcp,crypto,httpproxy"
    container = av.open(url, container_options=options, timeout=timeout, metadata_errors="replace", io_open=fetch)
    if container.format.name == "hls" and not is_playlist:
        container.close()
        raise AudioError("it is a playlist: give its own address, which ends in .m3u8")
    return container


def _fetch(context: ssl.SSLContext, timeout: float, url: str, *_: object) -> BytesIO:
    if scheme(url) != "https":
        raise AudioError("its playlist has parts that do not come over https")
    try:
        with urlopen(url, timeout=timeout, context=context) as response:
            return BytesIO(response.read(_LARGEST_PART))
    except (OSError, HTTPException, ValueError) as error:
        cause = getattr(error, "reason", "the transfer failed")  # its own text may hold the URL
        raise AudioError(f"cannot open it: {_UNTRUSTED if isinstance(cause, ssl.SSLError) else cause}") from None
