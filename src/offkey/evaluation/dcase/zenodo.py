"""The challenge's data sets on Zenodo."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from pydantic import AliasPath, BaseModel, Field, ValidationError

from offkey.errors import OffkeyError, UsageError
from offkey.evaluation.dcase.download import download, fetch, unpack
from offkey.evaluation.protocol import check_year
from offkey.files import check_writable, replacing

SERVER = "https://zenodo.org"
SETS = ("development", "additional", "evaluation")
RECORDS = {
    2020: (3678171, 3727685, 3841772),
    2021: (4562016, 4660992, 4884786),
    2022: (6355122, 6462969, 6586456),
    2023: (7882613, 7830345, 7860847),
    2024: (10902294, 11259435, 11363076),
    2025: (15097779, 15392814, 15519362),
    2026: (19336329, 20151556, 20437238),
}

_ARCHIVE = re.compile(r"(?P<name>[\w\-]+?)(?:_r(?P<revision>\d+))?\.zip", re.ASCII)


class _File(BaseModel):
    key: str
    size: int
    checksum: str


class _Record(BaseModel):
    files: list[_File]
    licence: str = Field("not stated", validation_alias=AliasPath("metadata", "license", "id"))


@dataclass(frozen=True)
class Archive:
    machine_type: str
    page: str  # of its record
    licence: str
    file: _File
    folder: str  # that it is unpacked into


def get(
    year: int, folder: Path, types: Sequence[str] = (), sets: Collection[str] = SETS, server: str = SERVER
) -> Iterator[str]:
    """Download and unpack into `dev_data` and `eval_data`, telling of each step. What is there is not fetched again."""
    check_year(year)
    if not re.match(r"https?://[^\s/\[]", server):
        raise UsageError(f"the server must be an address such as {SERVER}, not {server!r}")
    check_writable(folder / ".downloads" / "archive.zip")
    records = [(name, number) for name, number in zip(SETS, RECORDS[year], strict=True) if name in sets]
    archives = _chosen([each for name, number in records for each in _archives(server, name, number)], types)
    for page, licence in dict.fromkeys((each.page, each.licence) for each in archives):
        yield f"The licence of {page} is {licence}."
    for archive in archives:
        yield _get(archive, folder)


def _archives(server: str, set_name: str, number: int) -> list[Archive]:
    """A name that ends in `_r2` replaces the one without."""
    url, page = (f"{server.rstrip('/')}{api}/records/{number}" for api in ("/api", ""))
    try:
        record = _Record.model_validate_json(fetch(url))
    except ValidationError:
        raise OffkeyError(f"{url} does not list files as Zenodo's records do") from None
    matches = [(match, file) for file in record.files if (match := _ARCHIVE.fullmatch(file.key))]
    if not matches:
        raise OffkeyError(f"{url} lists no zip files")
    matches.sort(key=lambda pair: (pair[0]["name"], int(pair[0]["revision"] or 0)))
    folder = "dev_data" if set_name == "development" else "eval_data"
    latest = {match["name"]: file for match, file in matches}
    return [Archive(_machine_type(name), page, record.licence, file, folder) for name, file in latest.items()]


def _machine_type(name: str) -> str:
    """From `dev_fan`, `dev_data_fan`, `eval_data_fan_train` or `eval_data_train_fan`."""
    return "_".join(word for word in name.split("_") if word not in ("dev", "eval", "data", "train", "test"))


def _chosen(archives: list[Archive], types: Sequence[str]) -> list[Archive]:
    known = {each.machine_type.lower(): each.machine_type for each in archives}
    wanted = [name.lower() for name in types] or list(known)
    if unknown := [name for name in types if name.lower() not in known]:
        raise UsageError(f"unknown machine type {unknown[0]!r}; choose from {', '.join(known.values())}")
    return [each for each in archives if each.machine_type.lower() in wanted]


def _get(archive: Archive, folder: Path) -> str:
    """The zip is removed once unpacked. A receipt with its checksum and its files' names takes its place."""
    file, target = archive.file, folder / archive.folder
    zipped = folder / ".downloads" / file.key
    receipt = zipped.with_suffix(".txt")
    if receipt.is_file():
        checksum, *names = receipt.read_text(encoding="utf-8").split("\n")
        if checksum == file.checksum and all((target / name).is_file() for name in names):
            return f"{file.key} is in {target} already."
    download(
        f"{archive.page}/files/{quote(file.key)}?download=1", zipped, file.size, file.checksum.removeprefix("md5:")
    )
    names = unpack(zipped, target)
    with replacing(receipt) as scratch:
        scratch.write_text("\n".join([file.checksum, *names]), encoding="utf-8")
    zipped.unlink()
    return f"Unpacked {file.key} into {target}."
