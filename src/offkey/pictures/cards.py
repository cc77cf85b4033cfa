"""An event as a piece of HTML that needs nothing but `STYLE`: words, pictures and sound."""

from dataclasses import dataclass
from importlib import resources

from markupsafe import Markup

from offkey.datasets.reading import Stretch
from offkey.explanation.comparison import Comparison
from offkey.explanation.explanation import Explanation, explain_stretch
from offkey.explanation.normal import find_example
from offkey.features.talk import has_talk
from offkey.model.model import Model
from offkey.pictures import listening
from offkey.pictures.axes import frequency_axis, plain_axis, seconds_axis
from offkey.pictures.charts import Chart
from offkey.pictures.pages import data_uri, render
from offkey.pictures.spectrograms import DIFFERENCE_DB, Picture, pictures

# Its rules apply to its own classes, and to whatever lies within an element of the class `offkey`.
STYLE = (resources.files("offkey.pictures") / "templates" / "style.css").read_text(encoding="utf-8")


@dataclass(frozen=True)
class _Panel:
    picture: Markup
    source: Stretch
    audio: str
    withheld: bool  # its sound, for the talk in it


def event_card(model: Model, stretch: Stretch, *, audio: bool = True, name: str = "") -> str:
    """Explain one segment. Threads may call this at once."""
    return card(explain_stretch(model, stretch), audio=audio, name=name)


def card(explanation: Explanation, *, audio: bool = True, name: str = "", tag: str = "", remark: str = "") -> Markup:
    """`name` is the machine's, `tag` stands before the title, and `remark` after the explanation."""
    row = explanation.row
    words = {"explanation": explanation, "row": row, "name": name or row.machine, "tag": tag, "remark": remark}
    comparison, stretch = explanation.comparison, explanation.stretch
    if comparison is None:
        return render("card.html", heard=None, **words)
    example = find_example(explanation.model, explanation.row.machine, comparison.normal)
    segments = [comparison.segment, *(example[1:] if example else [])]
    begins = next((change.start - stretch.start - 1 for change in explanation.changes), 0.0)
    sounds = listening.mp3s(segments, begins) if audio else [b"", b""]
    heard, normal, difference = pictures(comparison, example and example[1])
    return render(
        "card.html",
        heard=_panel(heard, stretch, "Spectrogram of this sound", sounds[0], row.talk),
        normal=example and normal and _panel(normal, example[0], "Normal spectrogram", sounds[1]),
        difference=_framed(difference, stretch, "The difference between the spectrograms"),
        difference_db=DIFFERENCE_DB,
        spectrum=_spectrum_chart(comparison),
        slowdown=listening.slowdown(comparison.segment) if audio else 1,
        **words,
    )


def _panel(picture: Picture, stretch: Stretch, description: str, mp3: bytes, talk: bool = False) -> _Panel:
    """Scoring does not search all sound for talk, so `talk` can only spare the search here."""
    withheld = bool(mp3) and (talk or has_talk(stretch.samples, stretch.sample_rate))
    audio = data_uri("audio/mpeg", mp3) if mp3 and not withheld else ""
    return _Panel(_framed(picture, stretch, description), stretch, audio, withheld)


def _framed(picture: Picture, stretch: Stretch, description: str) -> Markup:
    chart = Chart(seconds_axis(0, stretch.end - stretch.start), picture.frequencies)
    return chart.svg(description, image=data_uri("image/jpeg", picture.jpeg()))


def _spectrum_chart(comparison: Comparison) -> Markup:
    hertz, heard, expected = comparison.hertz, comparison.heard, comparison.expected
    low, high = min(heard.min(), expected.min()), max(heard.max(), expected.max())
    chart = Chart(frequency_axis(float(hertz[0]), float(hertz[-1])), plain_axis(low - 2.0, high + 2.0, "dB"))
    marks = [("usual", "normal", chart.line(hertz, expected)), ("heard", "this sound", chart.line(hertz, heard))]
    return chart.svg("The level at each frequency, beside the normal level", marks, height=110)
