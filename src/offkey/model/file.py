"""The model file: one zip of JSON, arrays and ONNX graphs, with a checksum over them all."""

import hashlib
import io
import json
import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from offkey.errors import OffkeyError
from offkey.model.manifest import FORMAT_VERSION, Manifest
from offkey.model.migration import readable_as_today
from offkey.outputs import writing
from offkey.scoring.references import References

MAX_UNPACKED_BYTES = 4_000_000_000

_MANIFEST, _CHECKSUM = "manifest.json", "checksum.sha256"
_DAMAGE = (zipfile.BadZipFile, zlib.error, ValueError, LookupError, TypeError, EOFError, RuntimeError, OSError)


class Stored(NamedTuple):
    manifest: Manifest
    references: list[References]  # of each machine
    networks: dict[str, bytes]


def write(path: Path, manifest: Manifest, references: Sequence[References], networks: Mapping[str, bytes]) -> None:
    """The same model always gives the same bytes."""
    checksum = hashlib.sha256()
    with writing(path, "model") as scratch, zipfile.ZipFile(scratch, "w") as archive:
        for name, content in _entries(manifest, references, networks):
            checksum.update(name.encode() + content)
            packing = zipfile.ZIP_DEFLATED if name.endswith(".json") else zipfile.ZIP_STORED
            archive.writestr(zipfile.ZipInfo(name), content, packing)
        archive.writestr(zipfile.ZipInfo(_CHECKSUM), checksum.hexdigest())
        _check_size(archive, path)


def _entries(
    manifest: Manifest, references: Sequence[References], networks: Mapping[str, bytes]
) -> Iterator[tuple[str, bytes]]:
    yield _MANIFEST, json.dumps(manifest.model_dump(mode="json"), indent=1).encode()
    for name, graph in networks.items():
        yield f"networks/{name}.onnx", graph
    for index, each in enumerate(references):
        columns = each.columns()
        yield f"machines/{index}/files.json", json.dumps(columns.pop("files").tolist()).encode()
        for name, array in (columns | {f"views/{name}": each.views[name] for name in sorted(each.views)}).items():
            np.save(buffer := io.BytesIO(), array, allow_pickle=False)
            yield f"machines/{index}/{name}.npy", buffer.getvalue()


def is_model(path: Path) -> bool:
    """Whether this looks like a model and not a recording. Only `read` tells whether it is whole."""
    if not path.is_file() or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        return file.read(4) == b"PK\x03\x04"


def read(path: Path) -> Stored:
    try:
        file = path.open("rb")
    except OSError as error:
        raise OffkeyError(f"cannot read the model {path}: {error.strerror}") from error
    with file:
        if not is_model(path):
            raise OffkeyError(f"{path} is not an offkey model")
        try:
            with zipfile.ZipFile(file) as archive:
                return _unpack(archive, path)
        except _DAMAGE as error:
            raise OffkeyError(f"{path} is damaged: it is cut off or altered, or is no offkey model") from error


def _check_size(archive: zipfile.ZipFile, path: Path) -> None:
    if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise OffkeyError(f"{path} unpacks to more than the limit for a model, {MAX_UNPACKED_BYTES // 10**9} GB")


def _unpack(archive: zipfile.ZipFile, path: Path) -> Stored:
    _check_size(archive, path)
    stated = json.loads(archive.read(_MANIFEST))
    if stated["format_version"] > FORMAT_VERSION:
        raise OffkeyError(
            f"{path} is in format {stated['format_version']}, from a newer offkey; "
            f"this one reads up to format {FORMAT_VERSION}: upgrade offkey"
        )
    entries = {name: archive.read(name) for name in archive.namelist() if name != _CHECKSUM}
    checksum = hashlib.sha256()
    for name in entries:
        checksum.update(name.encode() + entries[name])
    if checksum.hexdigest().encode() != archive.read(_CHECKSUM):
        raise ValueError("wrong checksum")
    machines: list[dict[str, np.ndarray]] = [{} for _ in stated["machines"]]
    networks = {}
    for name in list(entries):
        content = entries.pop(name)
        match name.rpartition(".")[0].split("/", 2):
            case ["networks", network]:
                networks[network] = content
            case ["machines", index, "files"]:
                machines[int(index)]["files"] = np.array(json.loads(content), object)
            case ["machines", index, array]:
                machines[int(index)][array] = np.load(io.BytesIO(content), allow_pickle=False)
    stated, machines = readable_as_today(stated, machines)
    return Stored(Manifest.model_validate(stated), [_references(arrays) for arrays in machines], networks)


def _references(arrays: dict[str, np.ndarray]) -> References:
    if len({len(array) for array in arrays.values()}) != 1:
        raise ValueError("columns of different lengths")
    views = {name.removeprefix("views/"): arrays.pop(name) for name in list(arrays) if name.startswith("views/")}
    return References(views, **arrays)
