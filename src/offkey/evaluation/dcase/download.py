"""Fetching a large file over a connection that may fail, and unpacking it safely."""

import hashlib
import http.client
import shutil
import time
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path, PureWindowsPath
from typing import TypeVar
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from offkey.errors import OffkeyError
from offkey.progress import progress_bar

Value = TypeVar("Value")

ATTEMPTS = 6  # in a row without progress
LONGEST_WAIT = 120  # seconds

_HEADERS = {"User-Agent": "offkey"}
_TIMEOUT = 60
_PASSING = (408, 429, 500, 502, 503, 504)


def fetch(url: str) -> bytes:
    def attempt() -> bytes:
        with urlopen(Request(url, headers=_HEADERS), timeout=_TIMEOUT) as response:
            return bytes(response.read())

    return _with_retries(url, attempt)


def download(url: str, path: Path, size: int, md5: str) -> None:
    """Go on from whatever part of the file is at `path` already."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    _check_room(path.parent, size - path.stat().st_size, path.name)

    def attempt() -> None:
        if (had := path.stat().st_size) >= size:
            return
        headers = _HEADERS | ({"Range": f"bytes={had}-"} if had else {})
        with (
            urlopen(Request(url, headers=headers), timeout=_TIMEOUT) as response,
            path.open("ab" if response.status == 206 else "wb") as file,  # a server may ignore the range
            progress_bar(path.name, size) as advance,
        ):
            advance(file.tell())
            while file.tell() < size and (block := response.read1(2**20)):
                advance(file.write(block), f"{file.tell() / 1e6:,.0f} of {size / 1e6:,.0f} MB")
            if file.tell() < size:
                raise ConnectionError("the connection was cut")

    _with_retries(url, attempt, lambda: path.stat().st_size)
    with path.open("rb") as file:
        found = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
    if found != md5:
        path.unlink()
        raise OffkeyError(f"{path.name} has the wrong checksum, so it was removed; run the command again")


def _with_retries(url: str, attempt: Callable[[], Value], progress: Callable[[], int] = lambda: 0) -> Value:
    failures, furthest = 0, progress()
    while True:
        try:
            return attempt()
        except HTTPError as error:
            with error:
                if error.code not in _PASSING:
                    raise OffkeyError(f"cannot download {url}: {error}") from None
                cause, wait = str(error), _wait_asked_for(error)
        except (OSError, http.client.HTTPException) as error:
            cause, wait = str(getattr(error, "reason", error)), None
        failures, furthest = 0 if progress() > furthest else failures + 1, max(furthest, progress())
        if failures == ATTEMPTS:
            raise OffkeyError(f"cannot download {url}: {cause}; run the command again to go on from here")
        time.sleep(min(2 ** (failures - 1) if wait is None else wait, LONGEST_WAIT))


def _wait_asked_for(error: HTTPError) -> float | None:
    """Zenodo gives the end of its rate limit as a Unix time."""
    after, reset = error.headers.get("Retry-After", ""), error.headers.get("X-RateLimit-Reset", "")
    if after.isdecimal():
        return int(after)
    return max(1.0, int(reset) - time.time()) if error.code == 429 and reset.isdecimal() else None


def unpack(archive: Path, folder: Path) -> list[str]:
    """Give the names of its files. Nothing is written if any of them would lie outside `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with zipfile.ZipFile(archive) as zipped:
            members = [member for member in zipped.infolist() if not member.is_dir()]
            for member in members:
                name = PureWindowsPath(member.filename)  # which knows both separators, and drives
                if name.anchor or ".." in name.parts:
                    raise OffkeyError(f"{archive.name} was not unpacked: its {member.filename!r} leaves the folder")
            _check_room(folder, sum(member.file_size for member in members), archive.name)
            with progress_bar(f"Unpacking {archive.name}", len(members)) as advance:
                for member in members:
                    zipped.extract(member, folder)
                    advance()
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise OffkeyError(f"cannot unpack {archive}: {error}") from None
    return [member.filename for member in members]


def _check_room(folder: Path, size: int, name: str) -> None:
    if size > (free := shutil.disk_usage(folder).free):
        raise OffkeyError(f"{name} needs {size / 1e9:.1f} GB, and {folder} has {free / 1e9:.1f} GB free")
