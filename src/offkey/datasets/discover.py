"""From the files, folders, manifests and arrays that a user gives to a list of recordings."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np

from offkey.audio.samples import MAX_CHANNELS
from offkey.datasets.names import SPLITS, named_recording
from offkey.datasets.recording import LABELS, Channel, Recording, parse_channel
from offkey.errors import OffkeyError, UsageError

Source: TypeAlias = str | os.PathLike[str] | np.ndarray | Recording
Sources: TypeAlias = Source | Iterable[Source]

_AUDIO = ".wav .wave .bwf .rf64 .w64 .aif .aiff .aifc .au .caf .flac .mp3 .aac .m4a .ac3 .amr .ape .wv .wma .ogg .oga"
_VIDEO = ".mp4 .m4v .mov .3gp .mkv .webm .avi .wmv .flv .mpg .ts .mts .m2ts"
AUDIO_SUFFIXES = frozenset(f"{_AUDIO} .opus .mka {_VIDEO}".split())
MANIFEST_SUFFIXES = frozenset([".csv", ".tsv", ".txt"])


def find_recordings(
    sources: Sources,
    *,
    sample_rate: int | None = None,
    machine: str | None = None,
    channel: Channel | str | None = None,
) -> list[Recording]:
    """`sample_rate` is that of arrays. `machine` and `channel` overrule what names and manifests say."""
    if isinstance(sources, np.ndarray) and sources.ndim == 2 and sources.shape[1] > MAX_CHANNELS and channel is None:
        sources = list(sources)  # a clip in each row; in a list, or with a channel chosen, rows are channels
    elif isinstance(sources, str | os.PathLike | np.ndarray | Recording):
        sources = [sources]
    recordings: list[Recording] = []
    for index, source in enumerate(sources):
        if isinstance(source, Recording):
            recordings.append(source)
        elif isinstance(source, np.ndarray):
            recordings.append(_from_array(source, f"array[{index}]", sample_rate))
        elif isinstance(source, str | os.PathLike):
            recordings += _from_path(Path(source))
        else:
            raise UsageError(f"a recording is a path or a NumPy array, not {type(source).__name__}")
    if not recordings:
        raise OffkeyError("no recordings were given")
    if machine is not None:
        recordings = [replace(recording, machine=machine) for recording in recordings]
    if channel is not None:
        chosen = parse_channel(channel)
        recordings = [replace(recording, channel=chosen) for recording in recordings]
    return recordings


def _from_array(samples: np.ndarray, name: str, sample_rate: int | None) -> Recording:
    if sample_rate is None:
        raise UsageError("give sample_rate= with arrays")
    if samples.ndim not in (1, 2) or samples.dtype.kind not in "fiu":
        raise UsageError(f"{name} must hold real numbers in one or two dimensions")
    samples = np.atleast_2d(samples)
    channels_first = samples if len(samples) <= samples.shape[1] or not samples.size else samples.T
    return Recording(name, samples=channels_first, sample_rate=int(sample_rate))


def _from_path(path: Path) -> list[Recording]:
    if path.is_dir():
        own_name = path.resolve().name if path.name in ("", "..") else path.name
        found = [_in_folder(path, own_name, below) for below in audio_files(path, (), set())]
    elif path.suffix.lower() in MANIFEST_SUFFIXES:
        from offkey.datasets.manifest import read_manifest

        found = read_manifest(path)
    elif path.exists() or path.suffix.lower() in AUDIO_SUFFIXES:  # a missing file is reported with the rest
        found = [named_recording(str(path))]
    else:
        raise OffkeyError(f"{path}: no such file or folder")
    if not found:
        raise OffkeyError(f"no recordings in {path}")
    return found


def _in_folder(root: Path, root_name: str, below: tuple[str, ...]) -> Recording:
    """Of the folders above a file, only the one that the user gave and those below it count."""
    named = named_recording(str(root.joinpath(*below)))
    folders = [root_name, *below[:-1]]
    labels = [LABELS[name.lower()] for name in folders if name.lower() in LABELS]
    return replace(
        named,
        label=named.label or (labels[-1] if labels else None),
        split=SPLITS.get(folders[-1].lower()) if named.unit else None,
        folder=next((name for name in (*folders[1:], root_name) if name.lower() not in LABELS), None),
    )


def audio_files(root: Path, below: tuple[str, ...], seen: set[Path]) -> Iterator[tuple[str, ...]]:
    """Each file as the names that lead to it from `root`, in order. Linked folders count once."""
    folder = root.joinpath(*below)
    if (real := folder.resolve()) in seen:
        return
    seen.add(real)
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        raise OffkeyError(f"cannot read the folder {folder}: {error.strerror}") from error
    for entry in entries:
        if entry.name.startswith((".", "$RECYCLE", "System Volume Information", "lost+found", "@eaDir")):
            continue
        path = Path(entry.path)
        if entry.is_symlink() and path.is_dir():
            if not (target := path.resolve()).is_relative_to(root.resolve()) and not real.is_relative_to(target):
                yield from audio_files(root, (*below, entry.name), seen)
        elif entry.is_dir(follow_symlinks=False):
            yield from audio_files(root, (*below, entry.name), seen)
        elif path.suffix.lower() in AUDIO_SUFFIXES and (entry.is_symlink() or entry.is_file()):
            yield (*below, entry.name)
