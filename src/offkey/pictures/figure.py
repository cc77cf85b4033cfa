"""An explanation as one picture file."""

import textwrap
import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.layout_engine import ConstrainedLayoutEngine

from offkey.datasets.reading import Stretch
from offkey.errors import OffkeyError, UsageError
from offkey.explanation.comparison import Comparison
from offkey.explanation.explanation import Explanation
from offkey.explanation.normal import find_example
from offkey.outputs import check_output, save_figure
from offkey.pictures.axes import Axis
from offkey.pictures.fonts import drawable
from offkey.pictures.spectrograms import Picture, pictures
from offkey.text import readable

_SUFFIXES = (".png", ".jpg", ".jpeg", ".svg", ".pdf")


def check_picture_path(path: Path, inputs: Iterable[Path] = ()) -> None:
    if path.suffix.lower() not in _SUFFIXES:
        raise UsageError(f"cannot draw {path}: a picture's name ends in one of {', '.join(_SUFFIXES)}")
    check_output(path, "picture", inputs)


def draw(explanation: Explanation, path: Path, name: str) -> None:
    """`name` is the machine's."""
    check_picture_path(path)
    comparison, stretch = explanation.comparison, explanation.stretch
    if comparison is None:
        raise OffkeyError(f"there is nothing to draw: {explanation.row.note}")
    example = find_example(explanation.model, explanation.row.machine, comparison.normal)
    heard, normal, difference = pictures(comparison, example[1] if example else None)
    figure = Figure((12, 7.5), layout=ConstrainedLayoutEngine(h_pad=0.1, w_pad=0.08))
    panels = figure.subplot_mosaic("www;hnd;sss", height_ratios=[0.9, 3, 2])
    _write(panels["w"], explanation, name)
    _show(panels["h"], heard, stretch, "This sound")
    if example and normal:
        _show(panels["n"], normal, example[0], "Nearest normal sound")
    else:
        panels["n"].text(0.5, 0.5, "The training recordings\ncannot be found as they were.", ha="center", color="0.4")
        panels["n"].set_axis_off()
    figure.colorbar(_show(panels["d"], difference, stretch, "Difference"), label="dB against normal")
    _plot_spectra(panels["s"], comparison, heard.frequencies)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Matplotlib currently does not support")  # the joining of a script's letters
        save_figure(figure, path, dpi=110)


def _write(axes: Axes, explanation: Explanation, name: str) -> None:
    row, file = explanation.row, str(Path(*explanation.stretch.recording.path.parts[-3:]))
    when = f"{row.time:%Y-%m-%d %H:%M:%S}, " if row.time else ""
    source = readable(f"{name[:40]}: {when}{file[-70:]}, {explanation.place}, score {row.score:.1f}")
    axes.set_title(explanation.title, loc="left", fontsize=16, fontweight="bold")
    text, families = drawable(f"{source}\n{readable(explanation.text)}")
    source, words = text.rsplit("\n", 1)
    lines = textwrap.wrap(source, 135, max_lines=2)
    lines += textwrap.wrap(words, 135, max_lines=5 - len(lines))
    axes.text(0, 1, "\n".join(lines), family=families, va="top", linespacing=1.5, parse_math=False, in_layout=False)
    axes.set_axis_off()


def _show(axes: Axes, picture: Picture, stretch: Stretch, title: str) -> AxesImage:
    extent, (low, high) = (stretch.start, stretch.end, 0, 1), picture.limits
    axes.set(title=title, xlabel="seconds", ylabel="Hz")
    axes.set_yticks(*zip(*picture.frequencies.ticks, strict=True))
    return axes.imshow(
        picture.levels, picture.colours, aspect="auto", vmin=low, vmax=high, origin="lower", extent=extent
    )


def _plot_spectra(axes: Axes, comparison: Comparison, frequencies: Axis) -> None:
    places = frequencies.place(comparison.hertz)
    lowest, highest = np.min(comparison.peer_spectra, axis=0), np.max(comparison.peer_spectra, axis=0)
    axes.fill_between(places, lowest, highest, color="#c9d6e2", label="range of similar normal sound")
    axes.plot(places, comparison.expected, "--", color="#1f5f99", linewidth=1, label="nearest normal sound")
    axes.plot(places, comparison.heard, color="#b3261e", linewidth=1.2, label="this sound")
    axes.set(title="Level at each frequency", xlabel="Hz", ylabel="dB", xlim=(0, 1))
    axes.set_xticks(*zip(*frequencies.ticks, strict=True))
    axes.legend(frameon=False)
