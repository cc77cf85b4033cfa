"""Where the sound lies in a WAV, Wave64, AIFF or CAF file, whatever size its header states.

The stated size is right if only metadata, padding or another file follows it. Otherwise the sound goes on until
one of those begins.
"""

import os
import re
import struct
from dataclasses import dataclass, field
from itertools import islice
from typing import BinaryIO, NamedTuple

CUT_OFF = "the file is cut off or damaged: the sound that it holds was used"
UNDERSTATED = "the file's header states too little or was never finished: all of its sound was used"
UNKNOWN_TAIL = "the file goes on after its closing metadata: that part was not taken for sound"

_KNOWN_NAME = re.compile(
    rb"LIST|list|[Ii][Dd]3 |guan|wamd|bext|iXML|axml|_PMX|cue |smpl|inst|acid|cart|levl|fact|PEAK|DISP|JUNK|junk|"
    rb"PAD |FLLR|data|COMM|COMT|ANNO|NAME|AUTH|MARK|INST|APPL|CHAN|info|free|ID3[\2-\4]"
)
_ANY_NAME = re.compile(rb"[ -~]{4}")
# A name before a size of under 16 MB, or one of TAG, ID3, APETAGEX, and Wave64's list and junk.
_METADATA_START = re.compile(rb"(?s)[A-Za-z_](?=[\w ]{3}(?:\0|...\0)|AG|D3|PETAGEX|ist|unk)")
_TEXT = re.compile(rb"[\t\n\r -~]*")

_BLOCK = 2**21  # bytes that are searched at a time, and the most metadata that is found after unstated sound
_MOST_CHUNKS = 1000  # in a row, and places that are tried as their start
_SCRAP = 256  # bytes: fewer than this after the stated sound are a writer's slip
_SHORTEST_PADDING = 512  # bytes: sound may end in fewer zeros
_WRAP = 2**32
_LARGEST_STATED = 2**31 - 2**16  # writers that cannot know the size state a number above this


@dataclass(frozen=True)
class Dialect:
    signature: re.Pattern[bytes]
    first_chunk: int
    header: struct.Struct  # a chunk's name and size
    alignment: int
    sound: bytes = b"data"
    lead: int = 0  # bytes in the sound's chunk before its samples
    size_counts_header: bool = False


WAV = Dialect(re.compile(rb"(?s)R(?:IFF|F64)....WAVE|BW64....WAVE"), 12, struct.Struct("<4sI"), 2)
_DIALECTS = (
    WAV,
    Dialect(re.compile(rb"riff\x2e\x91\xcf\x11"), 40, struct.Struct("<4s12xQ"), 8, size_counts_header=True),
    Dialect(re.compile(rb"(?s)FORM....AIF[FC]"), 12, struct.Struct(">4sI"), 2, sound=b"SSND", lead=8),
    Dialect(re.compile(rb"caff\0\x01\0\0"), 8, struct.Struct(">4sQ"), 1, lead=4),
)
_LONGEST_SIGNATURE = 12


class Chunk(NamedTuple):
    name: bytes
    offset: int  # of its content
    size: int


@dataclass
class Part:
    """One file's worth of bytes. Files that were joined end to end make several."""

    dialect: Dialect
    start: int
    end: int = 0
    sound: list[range] = field(default_factory=list)  # bytes
    others: list[Chunk] = field(default_factory=list)
    padded: bool = False  # then its last sample may end in bytes that were taken for padding
    note: str = ""


def find_parts(file: BinaryIO) -> list[Part]:
    """Empty for any other kind of file, or if the header is too damaged to lead to the sound."""
    beginning = read_at(file, 0, _LONGEST_SIGNATURE)
    dialect = next((each for each in _DIALECTS if each.signature.match(beginning)), None)
    if dialect is None:
        return []
    walker, parts = _Walker(file, dialect), list[Part]()
    start = 0
    while start < walker.size:
        if not (part := walker.part(start)):
            if parts:
                parts[-1].note = CUT_OFF
            break
        parts.append(part)
        start = part.end
    return parts


def read_at(file: BinaryIO, position: int, size: int) -> bytes:
    file.seek(position)
    return file.read(size)


def before_padding(file: BinaryIO, start: int, end: int) -> int:
    """Space that was reserved and never written holds zeros, or ones on flash memory."""
    filler = read_at(file, end - 1, 1)
    position = end
    while filler in (b"\0", b"\xff") and position > start:
        first = max(start, position - _BLOCK)
        content = read_at(file, first, position - first)
        if content != filler * len(content):
            position = first + len(content.rstrip(filler))
            break
        position = first
    return position if end - position >= _SHORTEST_PADDING else end


class _Walker:
    def __init__(self, file: BinaryIO, dialect: Dialect) -> None:
        self._file, self._dialect = file, dialect
        self.size = file.seek(0, os.SEEK_END)

    def part(self, start: int) -> Part | None:
        part = Part(self._dialect, start)
        if (stated := self._read_header(part)) is None:
            return None
        for end in range(stated.stop, self.size + 1, _WRAP):  # a size of over 4 GB has lost its high bits
            closing, position = self._chunks(end + (start - end) % self._dialect.alignment, self.size)
            if self._ends_a_file(position):
                part.sound, part.end = [range(stated.start, end)], min(position, self.size)
                break
        else:
            closing = self._search(part, stated)
        for chunk in closing:
            if chunk.name == self._dialect.sound:
                part.sound.append(range(chunk.offset + self._dialect.lead, min(chunk.offset + chunk.size, part.end)))
            else:
                part.others.append(chunk)
        return part

    def _read_header(self, part: Part) -> range | None:
        """The bytes of sound, as stated."""
        position = part.start + self._dialect.first_chunk
        while len(part.others) < _MOST_CHUNKS and (chunk := self._chunk(position)):
            if chunk.name == self._dialect.sound:
                break
            part.others.append(chunk)
            position = self._after(chunk)
        else:
            return None
        size, lead = chunk.size, self._dialect.lead
        for other in part.others:
            if other.name == b"ds64":  # RF64 states the size here
                size = int.from_bytes(read_at(self._file, other.offset + 8, 8), "little")
        if chunk.name == b"SSND":
            lead += int.from_bytes(read_at(self._file, chunk.offset, 4), "big")
        return range(chunk.offset + lead, chunk.offset + max(size, lead)) if chunk.offset + lead <= self.size else None

    def _search(self, part: Part, stated: range) -> list[Chunk]:
        """Find where the sound and the part really end. Give the chunks that close it."""
        part.end = self._next_signature(stated.start)
        content_end = before_padding(self._file, stated.start, part.end)
        if stated.stop < part.end:
            closing, position = self._chunks(stated.stop + (part.start - stated.stop) % 2, part.end, cut_off=True)
            if closing and _KNOWN_NAME.match(closing[0].name):
                part.sound, part.note = [stated], UNKNOWN_TAIL if content_end - position > _SCRAP else ""
                return closing
        metadata_start, closing = self._closing_metadata(stated.start, content_end, part.end)
        end = before_padding(self._file, stated.start, metadata_start) if closing else content_end
        is_placeholder = stated.stop == stated.start or stated.stop - stated.start > _LARGEST_STATED
        if stated.stop > metadata_start and not is_placeholder:
            end, part.note = metadata_start, CUT_OFF
        elif stated.start < stated.stop <= metadata_start and self._is_scrap(stated.stop, end):
            end = stated.stop
        else:
            end = end if end > stated.start else metadata_start  # nothing but zeros is a dead microphone
            part.padded, part.note = end < metadata_start, UNDERSTATED
        part.sound = [range(stated.start, end)]
        return closing

    def _is_scrap(self, start: int, end: int) -> bool:
        return end - start < _SCRAP or bool(_TEXT.fullmatch(read_at(self._file, start, min(end - start, _BLOCK))))

    def _closing_metadata(self, start: int, content_end: int, end: int) -> tuple[int, list[Chunk]]:
        """The first place from which chunks lead exactly to `end`, or known ones into its padding."""
        start = max(start, content_end - _BLOCK)
        places = _METADATA_START.finditer(read_at(self._file, start, content_end - start + self._dialect.header.size))
        for place in islice(places, _MOST_CHUNKS):
            chunks, position = self._chunks(start + place.start(), end)
            if chunks and (position >= end or (position >= content_end and _KNOWN_NAME.match(chunks[0].name))):
                return start + place.start(), chunks
        return end, []

    def _chunks(self, position: int, end: int, cut_off: bool = False) -> tuple[list[Chunk], int]:
        """Those that follow each other from here, and where they stop. The last may pass `end` if `cut_off`."""
        chunks: list[Chunk] = []
        while position < end and len(chunks) < _MOST_CHUNKS and not self._ends_a_file(position):
            chunk = self._tag(position, end) or self._chunk(position)
            if chunk is None or (chunk.offset + chunk.size > end and not cut_off):
                break
            chunks.append(chunk)
            position = chunk.offset + chunk.size if chunk.offset == position else self._after(chunk)
        return chunks, position

    def _chunk(self, position: int) -> Chunk | None:
        header = self._dialect.header
        if position + header.size > self.size:
            return None
        name, size = header.unpack(read_at(self._file, position, header.size))
        if self._dialect.size_counts_header:
            size = max(size - header.size, 0)
        return Chunk(name, position + header.size, size) if _ANY_NAME.match(name) else None

    def _tag(self, position: int, end: int) -> Chunk | None:
        """Music players append ID3 and APE tags outside any chunk."""
        head = read_at(self._file, position, 10)
        if head.startswith(b"APETAGEX") or (head.startswith(b"TAG") and end - position == 128):
            return Chunk(b"id3 ", position, end - position)
        if re.fullmatch(rb"(?s)ID3[\2-\4]\0.[\0-\x7f]{4}", head):
            return Chunk(b"id3 ", position, 10 + sum(byte << 7 * place for place, byte in enumerate(head[:5:-1])))
        return None

    def _after(self, chunk: Chunk) -> int:
        return chunk.offset + chunk.size + -chunk.size % self._dialect.alignment

    def _ends_a_file(self, position: int) -> bool:
        if position >= self.size:
            return True
        return bool(self._dialect.signature.match(read_at(self._file, position, _LONGEST_SIGNATURE)))

    def _next_signature(self, start: int) -> int:
        magic = read_at(self._file, 0, 4)
        for position in range(start, self.size, _BLOCK):
            for found in re.finditer(magic, read_at(self._file, position, _BLOCK + len(magic))):
                if self._ends_a_file(position + found.start()):
                    return position + found.start()
        return self.size
