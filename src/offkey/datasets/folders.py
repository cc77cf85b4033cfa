"""The audio files in and below a folder."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from offkey.audio.tables.table import TABLE_SUFFIXES
from offkey.errors import OffkeyError

_AUDIO = (
    ".wav .wave .bwf .rf64 .w64 .aif .aiff .aifc .au .caf .flac .ape .wv .tta .mp2 .mp3 .aac .latm .loas .m4a .3ga "
    ".ac3 .eac3 .ec3 .dts .amr .wma .ogg .oga .opus .mka"
)
_VIDEO = ".mp4 .m4v .mov .3gp .3g2 .mkv .webm .avi .wmv .asf .flv .mpg .mpeg .mxf .ts .mts .m2ts"
AUDIO_SUFFIXES = frozenset(f"{_AUDIO} {_VIDEO}".split())

# Recycle bins, snapshots and thumbnails of Synology, QNAP, Buffalo, NetApp, Windows, macOS, Linux and Android.
_HOUSEKEEPING = (
    *("#recycle", "#snapshot", "@eadir", "@sharebin", "@tmp"),
    *("@recycle", "@recently-snapshot", "@__thumb", ".@__thumb", "trashbox", "~snapshot", ".snapshot", ".recycle"),
    *("$recycle", "recycle.bin", "system volume information", "found.000"),
    *("__macosx", "._", ".trash", "network trash folder", "temporary items", "lost+found", "lost.dir"),
)


def is_housekeeping(name: str) -> bool:
    """Whether a system keeps deleted files or copies under this name."""
    return name.casefold().startswith(_HOUSEKEEPING) or name == "RECYCLER"


def audio_files(
    root: Path, on_error: Callable[[OffkeyError], None] | None = None, *, tables: bool = False
) -> Iterator[tuple[str, ...]]:
    """Each file as the names that lead to it from `root`, in order. Linked folders count once.

    What cannot be read below `root` is passed to `on_error`, if that is given, and the walk goes on.
    With `tables`, files that are named like those of loggers count too.
    """
    suffixes = AUDIO_SUFFIXES | TABLE_SUFFIXES if tables else AUDIO_SUFFIXES
    seen: set[Path] = set()

    def walk(below: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
        folder = root.joinpath(*below)
        if (real := _real(folder)) in seen:
            return
        seen.add(real)
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            if entry.name.startswith(".") or is_housekeeping(entry.name):
                continue
            try:
                yield from visit(entry, (*below, entry.name), real)
            except OSError as error:
                if on_error is None:
                    raise _unreadable(entry.path, error) from error
                on_error(_unreadable(entry.path, error))

    def visit(entry: os.DirEntry[str], names: tuple[str, ...], parent: Path) -> Iterator[tuple[str, ...]]:
        path = Path(entry.path)
        if entry.is_symlink() and path.is_dir():
            if not (target := _real(path)).is_relative_to(_real(root)) and not parent.is_relative_to(target):
                yield from walk(names)
        elif entry.is_dir(follow_symlinks=False):
            yield from walk(names)
        elif path.suffix.lower() in suffixes and (entry.is_symlink() or entry.is_file()):
            yield names

    try:
        yield from walk(())
    except OSError as error:
        raise _unreadable(root, error) from error


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # unlike `resolve`, it gives a loop of links to the caller's next step


def _unreadable(folder: Path | str, error: OSError) -> OffkeyError:
    return OffkeyError(f"cannot read the folder {folder}: {error.strerror}")
