"""Files' names in any locale, and writing so that a reader finds the old file or the new one, never a part."""

import os
import re
import secrets
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from offkey.errors import OffkeyError, WriteError


def as_text(name: str) -> str:
    """A name from the file system or the command line, with the letters that an ASCII locale left as bytes."""
    return re.sub("[\udc80-\udcff]+", lambda raw: os.fsencode(raw[0]).decode(errors="surrogateescape"), name)


def as_path(text: str) -> str:
    """A path that was written in a file, so that an ASCII locale can open it too."""
    return os.fsdecode(text.encode(errors="surrogateescape"))


def check_writable(path: Path) -> None:
    """Fail now, and not after the long job whose result goes to `path`."""
    if path.is_dir():
        raise OffkeyError(f"cannot write {path}: it is a folder")
    if path.exists() and not path.is_file():  # a device or a pipe is written as it is
        return
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise OffkeyError(f"cannot write {path}: {folder} is not a writable folder")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a scratch path to write to. It takes the place of `path` if the block ends well."""
    check_writable(path)
    with naming_failures(path):
        if path.exists() and not path.is_file():  # a device or a pipe must stay what it is
            yield path
        else:
            yield from _through_scratch(path.resolve())


def write_private(path: Path, content: bytes) -> None:
    """Only its owner may read it."""
    with replacing(path) as scratch:
        scratch.touch(0o600)
        scratch.write_bytes(content)


@contextmanager
def naming_failures(target: Path | str) -> Iterator[None]:
    """The system's error for a full disk does not say what was being written."""
    try:
        yield
    except (BrokenPipeError, WriteError):  # a reader that has left is no failure, and the innermost name is right
        raise
    except OSError as error:
        raise WriteError(error.errno, error.strerror or str(error), str(target)) from error


def _through_scratch(path: Path) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f"{_scratch_prefix(path)}{secrets.token_hex(4)}{path.suffix}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def remove_leftovers(path: Path) -> None:
    """Delete the scratch files of earlier attempts at `path` that were killed."""
    path = path.resolve()
    for scratch in path.parent.glob(f"{_scratch_prefix(path)}*"):
        scratch.unlink(missing_ok=True)


def _scratch_prefix(path: Path) -> str:
    return f".offkey-{zlib.crc32(os.fsencode(path.name)):08x}-"
