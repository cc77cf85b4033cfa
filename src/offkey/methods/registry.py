"""The methods by name, and the way to add one's own."""

import re
from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches
from typing import Any

from pydantic import ValidationError

from offkey.errors import UsageError
from offkey.features.views import VIEWS
from offkey.methods.aithu import PaperAithu, TunedAithu
from offkey.methods.autoencoder import Autoencoder
from offkey.methods.base import UNNAMED_VIEWS, Method
from offkey.methods.dptrans import PaperDPTrans, TunedDPTrans
from offkey.methods.ensemble import Ensemble
from offkey.methods.fused import Fused, view_name
from offkey.methods.mobilenetv2 import MobileNetV2
from offkey.methods.own import own_method
from offkey.methods.pretrained import Pretrained
from offkey.methods.profile import Profile
from offkey.methods.trainable import Trained, trainable_method

METHODS: dict[str, dict[str, type[Method]]] = {
    "profile": {"tuned": Profile},
    "dptrans": {"tuned": TunedDPTrans, "paper": PaperDPTrans},
    "aithu": {"tuned": TunedAithu, "paper": PaperAithu},
    "autoencoder": {"tuned": Autoencoder, "paper": Autoencoder},
    "mobilenetv2": {"tuned": MobileNetV2, "paper": MobileNetV2},
    "ensemble": {"tuned": Ensemble},
    "pretrained": {"tuned": Pretrained},
}
BUILT_IN = tuple(METHODS)


def register(name: str, view: Any) -> None:
    """Add a method with one view: a vector of the same length for every segment.

    `view` is a function of a segment, or a class or object whose `fit(segments)` returns a PyTorch module.

    >>> register("loudest", lambda segment: segment.log_mel.max(axis=0))
    """
    if name in BUILT_IN:
        raise UsageError(f"{name!r} is one of offkey's own methods: choose another name")
    if not re.fullmatch(r"[a-z][a-z0-9_-]*", name):
        raise UsageError(f"{name!r} cannot name a method: use lower-case letters, and then also digits, _ and -")
    if hasattr(view, "fit"):
        _check_view_name(name)
        METHODS[name] = {"tuned": trainable_method(name, view)}
    elif callable(view) and not isinstance(view, type):
        METHODS[name] = {"tuned": own_method(name, view)}
    else:
        raise UsageError(f"{name!r} must be a function of a segment, or have a fit(segments)")


def _check_view_name(name: str) -> None:
    if name in VIEWS or name in UNNAMED_VIEWS:
        raise UsageError(f"{name!r} is one of offkey's own views: register the method under another name")


def parts_of(method: str) -> list[str]:
    """The methods that a name such as `profile+mine` fuses."""
    return [part.strip() for part in method.split("+")]


def setting_names(method: str, recipe: str) -> list[str]:
    """A fused method has those of its parts: plain, and after the part's name and a dot."""
    if len(parts := parts_of(method)) == 1:
        return _kind(method, recipe).setting_names()
    own = [(part, key) for part in parts for key in _kind(part, recipe).setting_names()]
    return [*dict.fromkeys(key for _, key in own), *(f"{part}.{key}" for part, key in own)]


def configure(method: str, recipe: str, settings: Mapping[str, Any]) -> Method:
    """A recipe with these settings, which may be given as text."""
    known = setting_names(method, recipe)
    for key in settings:
        if key not in known:
            raise UsageError(f"{method} ({recipe}) has no setting {key!r}{_choices(key, known)}")
    if len(parts_of(method)) > 1:
        return _fused(method, recipe, settings)
    try:
        return _kind(method, recipe).with_settings(settings)
    except ValidationError as error:
        first = error.errors()[0]
        raise UsageError(f"the setting {first['loc'][0]}={first['input']} is wrong: {first['msg']}") from None


def unregistered(method: str, networks: Collection[str]) -> list[str]:
    """The user's functions that a stored model with these networks cannot do without."""
    return [part for part in parts_of(method) if part not in METHODS and part not in networks]


def restore(method: str, recipe: str, settings: Mapping[str, Any], networks: Collection[str]) -> Method:
    """Of a stored model. A network that a user trained counts as it was stored, whatever has its name now."""

    def part(name: str, own: Mapping[str, Any]) -> Method:
        is_trained = name in networks and name not in BUILT_IN
        return Trained(name=name, values=dict(own)) if is_trained else configure(name, recipe, own)

    if len(names := parts_of(method)) == 1:
        return part(method, settings)
    return Fused(parts={name: part(name, _addressed_to(name, settings)) for name in names})


def _kind(method: str, recipe: str) -> type[Method]:
    if method not in METHODS:
        raise UsageError(f"unknown method {method!r}{_choices(method, METHODS)}")
    if recipe not in METHODS[method]:
        raise UsageError(f"{method} has no recipe {recipe!r}{_choices(recipe, METHODS[method])}")
    return METHODS[method][recipe]


def _fused(method: str, recipe: str, settings: Mapping[str, Any]) -> Fused:
    if recipe != "tuned":
        raise UsageError(f"{method} fuses methods, which only the tuned recipe can")
    parts, names = {}, parts_of(method)
    for name in names:
        _check_view_name(name)
        shared = {key: value for key, value in settings.items() if key in setting_names(name, recipe)}
        parts[name] = configure(name, recipe, shared | _addressed_to(name, settings))
    networks = [view_name(name, view) for name, part in parts.items() for view in part.networks()]
    profiles = sum(isinstance(part, Profile) for part in parts.values())
    if len(parts) < len(names) or len(set(networks)) < len(networks) or profiles > 1:
        raise UsageError(f"{method} holds the same view twice")
    return Fused(parts=parts)


def _addressed_to(part: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    return {key.removeprefix(f"{part}."): value for key, value in settings.items() if key.startswith(f"{part}.")}


def _choices(word: str, choices: Iterable[str]) -> str:
    if close := get_close_matches(word.lower(), choices, n=1):
        return f"; did you mean {close[0]!r}?"
    return f"; choose from {', '.join(choices)}" if choices else ""
