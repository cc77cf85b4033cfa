"""What explanations need to know of normal sound, beyond the views."""

from collections.abc import Callable

from offkey.arrays import Floats
from offkey.features.segment import Segment

DESCRIPTORS: dict[str, Callable[[Segment], Floats]] = {}
