"""Keeping the references of large models on disk.

Scoring needs only what a detector works out from them once. They are read again to explain an event or to learn.
"""

import secrets
import shutil
import weakref
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from offkey.arrays import Floats
from offkey.model.model import Model

FOLDER_NAME = "scratch"

_WORTH_A_FILE = 1_000_000  # bytes of one machine's references


class ViewsOnDisk(Mapping[str, Floats]):
    """Each view is read when it is asked for. A memory map would take one open file for each machine."""

    def __init__(self, views: Mapping[str, Floats], path: Path) -> None:
        self._path = path
        self._places: dict[str, tuple[int, np.dtype[Any], tuple[int, ...]]] = {}
        weakref.finalize(self, path.unlink, missing_ok=True)
        with path.open("wb") as file:
            for name, vectors in views.items():
                self._places[name] = file.tell(), vectors.dtype, vectors.shape
                file.write(np.ascontiguousarray(vectors).data)

    def __getitem__(self, name: str) -> Floats:
        offset, kind, shape = self._places[name]
        return np.fromfile(self._path, kind, prod(shape), offset=offset).reshape(shape)

    def __contains__(self, name: object) -> bool:
        return name in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def clear_scratch(data_dir: Path) -> None:
    """For whoever has `data_dir` to itself. A monitor that was killed leaves its files behind."""
    folder = data_dir / FOLDER_NAME
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):  # a full disk
        folder.mkdir(exist_ok=True)


def lightened(model: Model, data_dir: Path) -> Model:
    """The same model. Where the disk is full or no monitor has made the folder, all of it stays in memory."""

    def is_heavy(views: Mapping[str, Floats]) -> bool:
        return not isinstance(views, ViewsOnDisk) and sum(each.nbytes for each in views.values()) > _WORTH_A_FILE

    def on_disk(views: Mapping[str, Floats]) -> ViewsOnDisk:
        return ViewsOnDisk(views, data_dir / FOLDER_NAME / secrets.token_hex(8))

    references = [detector.references for detector in model.detectors.values()]
    if not any(is_heavy(each.views) for each in references):
        return model
    try:
        references = [replace(each, views=on_disk(each.views)) if is_heavy(each.views) else each for each in references]
    except OSError:
        return model
    return Model(model.manifest, model.method, references, model.graphs, model.summary)
