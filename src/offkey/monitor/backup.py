"""A monitor's history, models and machines in one zip file, taken while it runs, and bringing them back."""

import filecmp
import json
import os
import secrets
import shutil
import tempfile
import time
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from pydantic import BaseModel

from offkey.errors import OffkeyError, UsageError
from offkey.files import naming_failures, replacing
from offkey.monitor import roster
from offkey.monitor.config import Config
from offkey.monitor.history import database
from offkey.monitor.history.database import Database, exclusive_use
from offkey.monitor.reach import is_within_reach
from offkey.monitor.roster import Roster
from offkey.outputs import BACKUP_MANIFEST, writing

FORMAT_VERSION = 1

_FOLDERS = ("models", "learning")
_STORED = (database.FILE_NAME, roster.FILE_NAME, *_FOLDERS)
_SQLITE_LOGS = (f"{database.FILE_NAME}-wal", f"{database.FILE_NAME}-shm")
_CONFIGURED = "configured"  # the folder for the model files that the settings name
_LARGEST_MANIFEST = 1_000_000  # bytes
_DAMAGE = (zipfile.BadZipFile, zlib.error, ValueError, KeyError, TypeError, EOFError, RuntimeError)


class Contents(BaseModel):
    format_version: int = FORMAT_VERSION
    made: datetime
    scores: int
    events: int
    models: int
    configured: dict[str, int]  # for each machine, the number of its model file


@dataclass(frozen=True)
class Restored:
    contents: Contents
    set_aside: Path | None  # where what was there before is now
    models_back: list[Path]  # configured model files that were missing
    models_differing: list[tuple[Path, Path]]  # each that was left as it is, and where the backup's lies


def back_up(config: Config, path: Path) -> Contents:
    """The history is as it was at one moment. The models are copied after it, so it finds all that it names."""
    data_dir = config.data_dir
    if not (data_dir / database.FILE_NAME).is_file():
        raise OffkeyError(f"there is nothing to back up: {data_dir} holds no history")
    if any(path.resolve().is_relative_to((data_dir / each).resolve()) for each in _STORED):
        raise UsageError(f"{path} lies in what is backed up: choose another folder")
    models = {each.name: each.model for each in Roster.read(config).config.machines if each.model}
    numbers = {model: number for number, model in enumerate(dict.fromkeys(models.values())) if model.is_file()}
    with writing(path, "backup") as scratch:
        scratch.touch(0o600)  # it holds sound, and the passwords of sources
        with zipfile.ZipFile(scratch, "w", strict_timestamps=False) as archive, _snapshot(data_dir) as snapshot:
            for file in _files_beside_the_history(data_dir):
                with suppress(FileNotFoundError):  # sound that has been learned meanwhile
                    _add(archive, file, file.relative_to(data_dir).as_posix())
            for model, number in numbers.items():
                _add(archive, model, f"{_CONFIGURED}/{number}.offkey")
            with closing(Database(snapshot, read_only=True)) as history:
                contents = Contents(
                    made=datetime.now().astimezone(),
                    scores=history.value("SELECT count(*) FROM scores"),
                    events=history.value("SELECT count(*) FROM events"),
                    models=sum(name.endswith(".offkey") for name in archive.namelist()),
                    configured={name: numbers[model] for name, model in models.items() if model in numbers},
                )
            archive.write(snapshot, database.FILE_NAME, zipfile.ZIP_DEFLATED, compresslevel=1)
            archive.writestr(BACKUP_MANIFEST, contents.model_dump_json(indent=1))
    return contents


@contextmanager
def _snapshot(data_dir: Path) -> Iterator[Path]:
    """One read transaction, which holds up no writer. It lies beside the history, where it is as private."""
    source = data_dir / database.FILE_NAME
    with tempfile.TemporaryDirectory(prefix=".backup-", dir=data_dir) as folder:
        copy = Path(folder) / database.FILE_NAME
        with closing(Database(source, read_only=True)) as history:
            history.rows("VACUUM INTO ?", str(copy))
        yield copy


def _files_beside_the_history(data_dir: Path) -> Iterator[Path]:
    """Without the scratch files of writes that are under way."""
    yield data_dir / roster.FILE_NAME
    for folder in _FOLDERS:
        for parent, _, names in os.walk(data_dir / folder):
            yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))


def _add(archive: zipfile.ZipFile, file: Path, name: str) -> None:
    try:
        source = file.open("rb")
    except PermissionError as error:
        raise OffkeyError(f"cannot read {file}: {error.strerror}") from None
    with source, archive.open(name, "w", force_zip64=True) as target:
        shutil.copyfileobj(source, target)


def restore(config: Config, path: Path) -> Restored:
    """Nothing is touched until all of the backup has been unpacked and checked, and nothing is deleted."""
    data_dir = config.data_dir
    with (
        _opened(path) as (archive, contents),
        exclusive_use(data_dir),
        tempfile.TemporaryDirectory(prefix=".restore-", dir=data_dir) as folder,
    ):
        _unpack(archive, path, unpacked := Path(folder))
        _check_history(unpacked / database.FILE_NAME, path)
        models = _model_files(config, unpacked, contents)
        aside = data_dir / f"before-restore-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
        _swap(data_dir, unpacked, aside)
        back, differing = _bring_back(models, aside)
    return Restored(contents, aside if aside.exists() else None, back, differing)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[zipfile.ZipFile, Contents]]:
    with ExitStack() as stack:
        try:
            archive = stack.enter_context(zipfile.ZipFile(path))
            with archive.open(BACKUP_MANIFEST) as manifest:
                stated = json.loads(manifest.read(_LARGEST_MANIFEST))
            if stated["format_version"] > FORMAT_VERSION:
                raise OffkeyError(f"{path} is a backup from a newer offkey: upgrade offkey")
            contents = Contents.model_validate(stated)
        except OSError as error:
            raise OffkeyError(f"cannot read {path}: {error.strerror}") from None
        except _DAMAGE:
            raise OffkeyError(f"{path} is not a backup of an offkey monitor, or is cut off") from None
        yield archive, contents


def _unpack(archive: zipfile.ZipFile, path: Path, folder: Path) -> None:
    needed = sum(entry.file_size for entry in archive.infolist())
    if needed > shutil.disk_usage(folder).free:
        raise OffkeyError(f"{path} unpacks to {needed / 1e6:,.0f} MB, more than is free in {folder.parent}")
    try:
        with naming_failures(folder.parent):
            archive.extractall(folder)  # which keeps each name within the folder, and checks each file's CRC
    except _DAMAGE:
        raise OffkeyError(f"{path} is damaged") from None
    with suppress(FileNotFoundError):
        (folder / roster.FILE_NAME).chmod(0o600)


def _check_history(file: Path, backup: Path) -> None:
    try:
        with closing(Database(file, read_only=True)) as history:
            is_whole = not history.is_new and history.value("PRAGMA quick_check") == "ok"
    except OffkeyError as error:
        raise OffkeyError(str(error).replace(str(file), f"in {backup}")) from None
    if not is_whole:
        raise OffkeyError(f"{backup} is damaged")


def _model_files(config: Config, unpacked: Path, contents: Contents) -> dict[Path, Path]:
    """The backup's copy of each model that the settings name. A backup itself can name only places within reach."""
    in_file = {each.model for each in config.machines}
    machines = Roster.read(config.model_copy(update={"data_dir": unpacked})).config.machines
    copies = {name: unpacked / _CONFIGURED / f"{number}.offkey" for name, number in contents.configured.items()}
    return {
        each.model: copies[each.name]
        for each in machines
        if each.model and each.name in copies and (each.model in in_file or is_within_reach(config, each.model))
    }


def _bring_back(models: dict[Path, Path], aside: Path) -> tuple[list[Path], list[tuple[Path, Path]]]:
    back, differing = [], []
    for number, (model, copy) in enumerate(models.items()):
        if not model.exists():
            back.append(target := model)
        elif not filecmp.cmp(model, copy, shallow=False):
            differing.append((model, target := aside / "from-the-backup" / f"{number}-{model.name}"))
        else:
            continue
        with replacing(target) as scratch:
            shutil.copyfile(copy, scratch)
    return back, differing


def _swap(data_dir: Path, unpacked: Path, aside: Path) -> None:
    for name in (*_SQLITE_LOGS, *_STORED):
        if (data_dir / name).exists():
            aside.mkdir(exist_ok=True)
            (data_dir / name).rename(aside / name)
    for name in reversed(_STORED):  # the history last, so that it never lacks its models
        if (unpacked / name).exists():
            (unpacked / name).rename(data_dir / name)
