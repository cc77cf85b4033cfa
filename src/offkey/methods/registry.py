"""The methods by name, and the way to add one's own."""

import re
from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from typing import Any

from numpy.typing import ArrayLike
from pydantic import ValidationError

from offkey.errors import UsageError
from offkey.features.segment import Segment
from offkey.methods.aithu import PaperAithu, TunedAithu
from offkey.methods.autoencoder import Autoencoder
from offkey.methods.base import Method
from offkey.methods.dptrans import PaperDPTrans, TunedDPTrans
from offkey.methods.ensemble import Ensemble
from offkey.methods.mobilenetv2 import MobileNetV2
from offkey.methods.own import own_method
from offkey.methods.profile import Profile

METHODS: dict[str, dict[str, type[Method]]] = {
    "profile": {"tuned": Profile},
    "dptrans": {"tuned": TunedDPTrans, "paper": PaperDPTrans},
    "aithu": {"tuned": TunedAithu, "paper": PaperAithu},
    "autoencoder": {"tuned": Autoencoder, "paper": Autoencoder},
    "mobilenetv2": {"tuned": MobileNetV2, "paper": MobileNetV2},
    "ensemble": {"tuned": Ensemble},
}
BUILT_IN = tuple(METHODS)


def register(name: str, view: Callable[[Segment], ArrayLike]) -> None:
    """Add a method whose one view is `view(segment)`: a vector of the same length for every segment.

    >>> register("loudest", lambda segment: segment.log_mel.max(axis=0))
    """
    if name in BUILT_IN:
        raise UsageError(f"{name!r} is one of offkey's own methods: choose another name")
    if not re.fullmatch(r"[a-z][a-z0-9_-]*", name):
        raise UsageError(f"{name!r} cannot name a method: use lower-case letters, and then also digits, _ and -")
    METHODS[name] = {"tuned": own_method(name, view)}


def configure(method: str, recipe: str, settings: Mapping[str, Any]) -> Method:
    """A recipe with these settings, which may be given as text."""
    if method not in METHODS:
        raise UsageError(f"unknown method {method!r}{_choices(method, METHODS)}")
    if recipe not in METHODS[method]:
        raise UsageError(f"{method} has no recipe {recipe!r}{_choices(recipe, METHODS[method])}")
    kind = METHODS[method][recipe]
    for key in settings:
        if key not in kind.model_fields:
            raise UsageError(f"{method} ({recipe}) has no setting {key!r}{_choices(key, kind.model_fields)}")
    try:
        return kind(**settings)
    except ValidationError as error:
        first = error.errors()[0]
        raise UsageError(f"the setting {first['loc'][0]}={first['input']} is wrong: {first['msg']}") from None


def _choices(word: str, choices: Iterable[str]) -> str:
    if close := get_close_matches(word.lower(), choices, n=1):
        return f"; did you mean {close[0]!r}?"
    return f"; choose from {', '.join(choices)}" if choices else ""
