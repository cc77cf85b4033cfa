"""Any audio or video file as blocks of float samples."""

from pathlib import Path
from typing import BinaryIO

import av

from offkey.audio import chunks, wav
from offkey.audio.chunks import Part
from offkey.audio.ffmpeg import Decoder
from offkey.audio.pcm import SAMPLE_TYPES, Encoding, PcmFile, Run
from offkey.errors import AudioError

# Only containers that hold their own sound: a playlist would make FFmpeg open other files and URLs.
_FORMATS = (
    "wav,w64,aiff,au,caf,flac,mp3,aac,loas,ac3,eac3,dts,truehd,amr,ape,wv,tta,ogg,"
    "mov,matroska,avi,asf,flv,mpeg,mpegts,mxf"
)
# FFmpeg would search seconds of uncompressed sound for compressed sound that hides in it.
_NO_SEARCH = {"max_size": "16384", "max_probe_packets": "1"}


def open_file(path: Path) -> Decoder | PcmFile:
    try:
        with path.open("rb") as file:
            magic = file.read(4)
            if not magic:
                raise AudioError("the file is empty")
            if magic == b"RIFX":  # FFmpeg decodes some of these as noise, without an error
                raise AudioError("big-endian WAV is not supported: save it as ordinary WAV")
            if parts := chunks.find_parts(file):
                return _open_parts(path, file, parts)
            if magic == b"RIFF":  # FFmpeg would take zeros for millions of empty chunks
                end = chunks.before_padding(file, 0, path.stat().st_size)
                return _decoder(f"subfile,,start,0,end,{end},,:file:{path}")
        return _decoder(f"file:{path}")
    except av.FFmpegError as error:
        raise AudioError("not a known audio format, or its header is damaged") from error
    except OSError as error:
        raise AudioError(f"cannot open it: {error.strerror}") from error


def _decoder(address: str, **options: str) -> Decoder:
    options["format_whitelist"] = _FORMATS
    return Decoder(av.open(address, container_options=options, metadata_errors="replace"))


def _part_decoder(path: Path, part: Part) -> Decoder:
    """FFmpeg sees only this part, and of a WAV file only up to the true end of its sound."""
    end = part.sound[0].stop if part.dialect is chunks.WAV else part.end
    return _decoder(f"subfile,,start,{part.start},end,{end},,:file:{path}", ignore_length="1", **_NO_SEARCH)


def _open_parts(path: Path, file: BinaryIO, parts: list[Part]) -> Decoder | PcmFile:
    runs: list[Run] = []
    descriptions = [_describe(path, file, part) for part in parts]
    for part, (encoding, metadata) in zip(parts, descriptions, strict=True):
        if encoding.codec not in SAMPLE_TYPES:
            return _open_compressed(path, parts, metadata)
        for sound in part.sound:
            length = -(-len(sound) // encoding.frame_size) if part.padded else len(sound) // encoding.frame_size
            run = Run(runs[-1].end if runs else 0, length, sound.start, encoding)
            runs += wav.triggered_runs(file, run) if wav.may_be_triggered(path.stem, metadata, encoding) else [run]
    if not any(run.length for run in runs):
        raise AudioError("it holds no sound" + (": nothing triggered the recorder" if runs[-1].first else ""))
    opened = PcmFile(path, [run for run in runs if run.length])
    opened.metadata = descriptions[0][1]
    notes = [part.note for part in parts]
    if len(parts) > 1:
        notes.append(f"the file is {len(parts)} files joined: times count on from the first")
    opened.note = "; ".join(dict.fromkeys(filter(None, notes)))
    return opened


def _describe(path: Path, file: BinaryIO, part: Part) -> tuple[Encoding, dict[str, str]]:
    metadata = wav.read_metadata(file, part)
    if encoding := wav.read_encoding(file, part):
        return encoding, metadata
    with _part_decoder(path, part) as decoder:
        return Encoding(decoder.codec, decoder.sample_rate, decoder.channels), decoder.metadata | metadata


def _open_compressed(path: Path, parts: list[Part], metadata: dict[str, str]) -> Decoder:
    if len(parts) > 1:
        raise AudioError(f"it is {len(parts)} compressed files joined end to end: give them one by one")
    (part,) = parts
    decoder = _part_decoder(path, part)
    decoder.metadata = metadata
    is_whole = part.dialect is chunks.WAV or not part.note
    decoder.note = part.note if is_whole else "the file's header states a wrong size: some of its sound may be missing"
    return decoder
