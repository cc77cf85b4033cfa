"""What a WAV file's chunks say: its encoding, its metadata, and where a triggered AudioMoth left sound out."""

import re
import struct
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from offkey.audio.chunks import Part, read_at
from offkey.audio.pcm import Encoding, Run

_CODECS = {  # by format tag and bytes for each sample
    (1, 1): "pcm_u8",
    (1, 2): "pcm_s16le",
    (1, 3): "pcm_s24le",
    (1, 4): "pcm_s32le",
    (3, 4): "pcm_f32le",
    (3, 8): "pcm_f64le",
    (6, 1): "pcm_alaw",
    (7, 1): "pcm_mulaw",
}
_FORMAT = struct.Struct("<HHIIHH")
_EXTENSIBLE = 0xFFFE
_INFO = {b"ICMT": "comment", b"ICRD": "date"}  # under FFmpeg's names
_MOST_TEXT = 2**20  # bytes

# In place of each quiet stretch, an AudioMoth writes one block of 512 bytes. Its first 32 samples are the bits of the
# number of blocks that it stands for, lowest first, as 1 and -1. The rest are zeros.
_GAP_BYTES, _GAP_BITS = 512, 32
_GAP_END = b"\xff\xff" + bytes(_GAP_BYTES - 2 * _GAP_BITS)
_AUDIOMOTH_BUFFER = 32_768  # bytes; a quiet first or last one is written as zeros
_FEWEST_ZEROS = 8  # samples that are not chance
_SEARCHED = 2**22  # bytes at a time


def read_encoding(file: BinaryIO, part: Part) -> Encoding | None:
    """None for compressed or unusual sound, which FFmpeg can tell better."""
    content = next(
        (read_at(file, each.offset, min(each.size, 26)) for each in part.others if each.name == b"fmt "), b""
    )
    if len(content) < _FORMAT.size:
        return None
    tag, channels, sample_rate, _, frame_size, bits = _FORMAT.unpack_from(content)
    if tag == _EXTENSIBLE:
        tag = int.from_bytes(content[24:26], "little")
    width = (bits + 7) // 8
    if (tag, width) not in _CODECS or not channels or frame_size != channels * width:
        return None
    return Encoding(_CODECS[tag, width], sample_rate, channels)


def read_metadata(file: BinaryIO, part: Part) -> dict[str, str]:
    """The fields that can hold the time of recording."""
    fields: dict[str, bytes] = {}
    for chunk in part.others:
        if chunk.name not in (b"LIST", b"bext", b"guan"):
            continue
        content = read_at(file, chunk.offset, min(chunk.size, _MOST_TEXT))
        if chunk.name == b"bext":
            fields["origination"] = content[320:330] + b" " + content[330:338]
        elif chunk.name == b"guan":
            fields["guano"] = b"".join(re.findall(rb"(?m)^[ \t]*Timestamp[ \t]*:(.*)", content)[:1])
        else:
            for name, key in _INFO.items():
                if (place := content.find(name)) >= 0:
                    size = int.from_bytes(content[place + 4 : place + 8], "little")
                    fields[key] = content[place + 8 : place + 8 + size]
    return {key: text.partition(b"\0")[0].decode(errors="replace") for key, text in fields.items()}


def may_be_triggered(name: str, metadata: dict[str, str], encoding: Encoding) -> bool:
    """Searching every file for gaps would mean reading each one twice."""
    marked = re.search(r"\d{6}T(?![^\W_])", name, re.IGNORECASE)
    described = re.search(r"AudioMoth.*(threshold|trigger)", metadata.get("comment", ""))
    return bool(marked or described) and (encoding.codec, encoding.channels) == ("pcm_s16le", 1)


def triggered_runs(file: BinaryIO, run: Run) -> list[Run]:
    """The stretches of sound between the gaps, each at its true place in time."""
    runs, first, offset = [], run.first, run.offset
    end = run.offset + 2 * run.length
    for place, blocks in _gaps(file, run.offset, end):
        runs.append(Run(first, (place - offset) // 2, offset, run.encoding))
        first, offset = runs[-1].end + blocks * _GAP_BYTES // 2, place + _GAP_BYTES
    runs.append(Run(first, (end - offset) // 2, offset, run.encoding))

    head = runs[0]
    zeros = _leading_zeros(read_at(file, head.offset, min(2 * head.length, _AUDIOMOTH_BUFFER)))
    runs[0] = Run(head.first + zeros, head.length - zeros, head.offset + 2 * zeros, run.encoding)
    tail = runs[-1]
    size = min(2 * tail.length, _AUDIOMOTH_BUFFER)
    runs[-1] = tail._replace(length=tail.length - _leading_zeros(read_at(file, end - size, size)[::-1]))
    return runs


def _leading_zeros(content: bytes) -> int:
    samples = (len(content) - len(content.lstrip(b"\0"))) // 2
    return samples if samples >= _FEWEST_ZEROS else 0


def _gaps(file: BinaryIO, start: int, end: int) -> Iterator[tuple[int, int]]:
    """The offset of each gap's block, and how many blocks it stands for."""
    for position in range(start, end, _SEARCHED):
        content = read_at(file, position, min(_SEARCHED + _GAP_BYTES - 1, end - position))
        for found in re.finditer(re.escape(_GAP_END), content):
            place = found.end() - _GAP_BYTES
            if place < 0 or place % 2:
                continue
            bits = np.frombuffer(content, "<i2", _GAP_BITS, place)
            if np.isin(bits, (-1, 1)).all() and (bits == 1).any():
                yield position + place, sum(2 ** int(power) for power in np.flatnonzero(bits == 1))
