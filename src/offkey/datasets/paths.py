"""The recordings that some paths stand for, whether the user named each or a wildcard caught them."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from offkey.audio.decode import open_file
from offkey.audio.tables.signals import TableFile
from offkey.audio.tables.table import TEXT_SUFFIXES
from offkey.datasets.folders import AUDIO_SUFFIXES, audio_files, is_housekeeping
from offkey.datasets.labels import label_of_folders, plain_label, words
from offkey.datasets.manifest import NotAManifestError, read_manifest
from offkey.datasets.names import SPLITS, full_path, named_recording, shared_length
from offkey.datasets.recording import Recording, Split
from offkey.datasets.tables import holds_samples, is_meant_as_recording
from offkey.errors import AudioError, OffkeyError

_LONGEST_LABEL = 4  # words; a longer name above a path describes a project, not the sound

_log = logging.getLogger(__name__)


class _StrayError(OffkeyError):
    """A path that holds no sound, and is no mistake among others."""


def from_paths(paths: Sequence[Path], *, tables: bool = False) -> list[list[Recording]]:
    """For each path. `data/*/*.wav` gives what `data` does: all folders count from the one that the paths share.

    Folders yield the CSV and `.npy` files of loggers only if these `tables` are asked for.
    """
    search = _Search(paths, tables)
    found: list[list[Recording]] = []
    strays: list[_StrayError] = []
    for path in paths:
        try:
            found.append(search.recordings(path))
        except _StrayError as stray:
            found.append([])
            strays.append(stray)
    if strays and not any(found):
        raise OffkeyError(str(strays[0]))
    for each in strays:
        _log.warning("Left out: %s.", "".join(letter if letter.isprintable() else "?" for letter in str(each)))
    return [[search.with_listed_label(each) for each in own] for own in found]


class _Search:
    def __init__(self, paths: Sequence[Path], tables: bool) -> None:
        self._is_one_of_several, self._tables = len(paths) > 1, tables
        folders = {path for path in paths if path.is_dir()}
        texts = [path for path in paths if path not in folders and path.suffix.lower() in TEXT_SUFFIXES]
        is_recording = is_meant_as_recording if tables and len(paths) > 1 else holds_samples
        self._manifests = {path for path in texts if not is_recording(path)}
        files = [path for path in paths if path not in folders and path not in self._manifests]
        self._folders, self._only_files = folders, not folders
        self._with_audio = {path.parent for path in files if path.suffix.lower() in AUDIO_SUFFIXES}
        self._shared = shared_length(map(full_path, folders | {path.parent for path in files}))
        self._like_a_wildcard = not (folders and self._with_audio)
        self._counted_folders = cache(self._count_folders)  # a wildcard gives thousands of files in one folder
        self._listed_as_unfit: dict[Path, Recording] = {}

    def recordings(self, path: Path) -> list[Recording]:
        suffix = path.suffix.lower()
        if self._is_one_of_several and any(map(is_housekeeping, full_path(path).parts[self._shared :])):
            raise _StrayError(f"{path} is a deleted file or a copy that the system keeps")
        if path in self._folders:
            return self._in_folder(path)
        if path in self._manifests:
            return self._in_manifest(path)
        if Recording(str(path)).is_table:
            self._check_table(path)
        elif suffix not in AUDIO_SUFFIXES:  # a missing recording is reported with the rest
            if not path.exists():
                raise OffkeyError(f"{path}: no such file or folder")
            if self._is_one_of_several and path.is_file() and not _has_sound(path):
                raise _StrayError(f"{path} is not a recording")
        return [self._file(path)]

    def _check_table(self, path: Path) -> None:
        """A wildcard over sound also catches numbers that are no recording, which a missing rate gives away."""
        if not self._tables and (self._with_audio or self._folders) and path.exists():
            try:
                TableFile(path, None)
            except AudioError as error:
                raise _StrayError(f"{path}: {error}") from None

    def with_listed_label(self, recording: Recording) -> Recording:
        """A wildcard may catch a manifest and its files too."""
        listed = self._listed_as_unfit and self._listed_as_unfit.get(full_path(recording.file))
        if not listed or recording.label or recording.start or recording.end:
            return recording
        return replace(recording, label=listed.label, doubt=listed.doubt)

    def _in_folder(self, root: Path) -> list[Recording]:
        above = self._counted_folders(root)
        found = []
        for below in audio_files(root, tables=self._tables):
            if self._tables and not is_meant_as_recording(root.joinpath(*below)):
                continue
            named = _labelled(str(root.joinpath(*below)), [*above, *((name, True) for name in below[:-1])])
            folders = [above[-1][0], *below[:-1]]
            found.append(_placed(named, folders, SPLITS.get(folders[-1].lower())))
        if not found:
            holds_other_files = any(not entry.name.startswith(".") for entry in root.iterdir())
            raise (_StrayError if holds_other_files else OffkeyError)(f"no recordings in {root}{_hint(root)}")
        return found

    def _file(self, path: Path) -> Recording:
        above = self._counted_folders(path.parent)
        # A file that is named alone was chosen, such as a false alarm to learn from.
        named = _labelled(str(path), above if self._is_one_of_several else [])
        if not self._only_files:
            return named
        folders = [name for name, _ in above]
        return _placed(named, folders, SPLITS.get(folders[-1].lower()) if folders[1:] else None)

    def _count_folders(self, folder: Path) -> list[tuple[str, bool]]:
        """From the shared folder down to this one, each with whether it may raise doubt."""
        parts = full_path(folder).parts
        shared, *others = parts[max(min(self._shared, len(parts)) - 1, 0) :]
        doubting = ((name, self._like_a_wildcard and len(words(name)) <= _LONGEST_LABEL) for name in others)
        return [(shared, False), *doubting]

    def _in_manifest(self, path: Path) -> list[Recording]:
        try:
            found = read_manifest(path)
        except NotAManifestError as error:
            is_beside_its_sound = path.parent in self._with_audio
            if self._is_one_of_several and (is_beside_its_sound or not error.names_recordings):
                raise _StrayError(f"{path} is not a manifest, since it has no column named 'path'") from None
            raise
        if not found:
            raise OffkeyError(f"no recordings in {path}")
        self._listed_as_unfit |= {
            full_path(each.file): each for each in found if each.label == "anomalous" or each.doubt
        }
        return found


def _hint(folder: Path) -> str:
    """For one that has yielded nothing."""
    if not any(is_meant_as_recording(folder.joinpath(*below)) for below in audio_files(folder, tables=True)):
        return ""
    return "; to read its CSV or .npy files, give --input-rate in Hz, or --input-rate auto if they have a time column"


def _has_sound(path: Path) -> bool:
    with suppress(AudioError), open_file(path):
        return True
    return False


def _labelled(file: str, folders: list[tuple[str, bool]]) -> Recording:
    named = named_recording(file)
    if named.label:
        return named
    label, doubt = label_of_folders(folders)
    return replace(named, label=label, doubt=doubt)


def _placed(recording: Recording, folders: list[str], split: Split | None) -> Recording:
    """`folders` lead from the one that was given down to the file's own."""
    place = next((index for index in (*range(1, len(folders)), 0) if not plain_label(folders[index])), None)
    return replace(
        recording,
        split=split if recording.unit else None,
        folder=None if place is None else folders[place],
        folder_depth=None if place is None else len(folders) - 1 - place,
    )
