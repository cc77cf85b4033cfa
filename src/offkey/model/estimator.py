"""offkey as an outlier detector of scikit-learn. It follows that library's conventions, and works without it."""

import inspect
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import util
from typing import Any, Literal, Self

import numpy as np

from offkey.arrays import Floats, Integers
from offkey.datasets.discover import find_recordings
from offkey.datasets.recording import Channel, Recording
from offkey.datasets.units import Units
from offkey.errors import OffkeyError
from offkey.features.filters import Range
from offkey.model.training import train


class Detector:
    """`X` has an entry for each clip: a path, or its samples at `sample_rate`. The options are those of `train`.

    >>> detector = Detector(sample_rate=16_000).fit(healthy_clips)
    >>> detector.predict(new_clips)  # 1 is normal, and -1 anomalous
    """

    def __init__(
        self,
        method: str = "profile",
        *,
        sample_rate: int | None = None,
        backend: Any = "distance",
        recipe: Literal["tuned", "paper"] = "tuned",
        settings: Mapping[str, Any] | None = None,
        false_alarm_rate: float | None = None,
        segment: float | None = None,
        model_rate: int | None = None,
        strict: bool = False,
        band: Range | str | None = None,
        ignore: Sequence[Range | str] | Range | str = (),
        stopped_below: float | str | None = None,
        by_folder: bool = False,
        machine: str | None = None,
        channel: Channel | None = None,
        room_channel: int | None = None,
        input_rate: float | str | None = None,
        units: Units = "auto",
        seed: int = 0,
        device: Literal["auto", "cpu", "cuda"] = "auto",
    ) -> None:
        self.method = method
        self.sample_rate = sample_rate
        self.backend = backend
        self.recipe = recipe
        self.settings = settings
        self.false_alarm_rate = false_alarm_rate
        self.segment = segment
        self.model_rate = model_rate
        self.strict = strict
        self.band = band
        self.ignore = ignore
        self.stopped_below = stopped_below
        self.by_folder = by_folder
        self.machine = machine
        self.channel = channel
        self.room_channel = room_channel
        self.input_rate = input_rate
        self.units = units
        self.seed = seed
        self.device = device

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn these clips as normal. As in scikit-learn's own detectors, `y` is not used."""
        options = self.get_params(deep=False)
        self.model_ = train(_clips(X), options.pop("method"), **options)
        self.offset_ = -1.0
        return self

    def score_samples(self, X: Any) -> Floats:
        """The negative of each clip's `score`: the lower, the more abnormal."""
        recordings = self._recordings(X)
        scores = []
        for _, row in self.model_.score_recordings(recordings, per_file=True):
            if row.score is None or row.state == "error":
                raise OffkeyError(f"cannot score {row.file}: {row.note}")
            scores.append(-row.score)
        return np.array(scores)

    def decision_function(self, X: Any) -> Floats:
        """Negative for outliers."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Integers:
        """1 for a normal clip, and -1 for an outlier."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def transform(self, X: Any) -> Floats:
        """(clips, features): the method's views end to end, averaged over a clip's segments."""
        recordings = self._recordings(X)
        found = self.model_.embed(recordings)
        if failures := [*found.unreadable, *found.left_out]:
            raise OffkeyError(f"cannot embed {failures[0]}")
        _, firsts, counts = np.unique(found.recording, return_index=True, return_counts=True)
        return np.add.reduceat(found.vectors, firsts, dtype=float) / counts[:, None]

    def fit_predict(self, X: Any, y: Any = None) -> Integers:
        return self.fit(X).predict(X)

    def fit_transform(self, X: Any, y: Any = None) -> Floats:
        return self.fit(X).transform(X)

    def _recordings(self, X: Any) -> list[Recording]:
        if not hasattr(self, "model_"):
            if util.find_spec("sklearn"):  # whose callers expect its own error
                from sklearn.exceptions import NotFittedError

                raise NotFittedError("this Detector is not fitted yet: call fit first")
            raise OffkeyError("this Detector is not fitted yet: call fit first")
        found = []
        for index, clip in enumerate(_clips(X)):  # one by one, since a file that is given twice is found only once
            own = find_recordings(
                [clip],
                sample_rate=self.sample_rate,
                machine=self.machine,
                channel=self.channel,
                input_rate=self.input_rate,
            )
            found += [replace(own[0], file=f"array[{index}]")] if isinstance(clip, np.ndarray) else own
        return self.model_.recordings(found)

    # What `clone`, pipelines and searches ask of an estimator.

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params = {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}
        if deep and hasattr(self.backend, "get_params") and not isinstance(self.backend, type):
            params |= {f"backend__{key}": value for key, value in self.backend.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """`settings__steps` changes one setting of the method, and `backend__n_neighbors` one of the back end."""
        known = self.get_params(deep=False)
        for key in sorted(params, key=lambda key: "__" in key):
            name, _, inner = key.partition("__")
            if name in known and not inner:
                setattr(self, name, params[key])
            elif name == "settings":
                self.settings = {**(self.settings or {}), inner: params[key]}
            elif name == "backend" and hasattr(self.backend, "set_params"):
                self.backend.set_params(**{inner: params[key]})
            else:
                raise ValueError(f"Invalid parameter {key!r} for Detector. Valid parameters are: {list(known)}.")
        return self

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

        inputs = InputTags(one_d_array=True, string=True)
        return Tags("outlier_detector", TargetTags(required=False), TransformerTags(), input_tags=inputs)

    def __repr__(self) -> str:
        defaults = {name: each.default for name, each in inspect.signature(type(self)).parameters.items()}
        changed = (f"{name}={value!r}" for name, value in self.get_params(False).items() if value != defaults[name])
        return f"Detector({', '.join(changed)})"


def _clips(X: Any) -> list[Any]:
    """From a list, an array with a clip in each row, a column of paths, or one path."""
    if isinstance(X, str | os.PathLike):
        return [X]
    if hasattr(X, "__array__"):
        X = np.asarray(X)
        if X.dtype.kind in "OU" and X.ndim == 2 and X.shape[1] == 1:
            X = X[:, 0]
    clips = [np.asarray(clip) if isinstance(clip, list | tuple) else clip for clip in X]
    if any(isinstance(clip, float | int | np.number) for clip in clips):
        raise ValueError("X has an entry for each clip: give one clip as [samples]")
    return clips
