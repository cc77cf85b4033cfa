"""Which changes a comparison shows."""

from offkey.explanation.changes import Change, hertz, louder
from offkey.explanation.comparison import Comparison


def find_changes(comparison: Comparison, start: float, flagged: bool) -> list[Change]:
    if not flagged:
        return []
    peak = abs(comparison.difference).argmax()
    where, size = float(comparison.hertz[peak]), float(comparison.difference[peak])
    text = f"The largest difference is at {hertz(where)}: {louder(size)} than normal."
    return [Change("noise" if size > 0 else "quieter", f"A change at {hertz(where)}", text, size, where, where)]
