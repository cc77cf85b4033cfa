"""What a model will catch, as a piece of HTML for the report and the dashboard."""

from markupsafe import Markup

from offkey.features.segment import Segment
from offkey.model.model import Model
from offkey.pictures import listening
from offkey.pictures.pages import data_uri, render
from offkey.tuning.limits import NAMES, Sensitivity

_EXAMPLE_SECONDS = 3


def tuning_sentences(model: Model, name: str) -> list[str]:
    """Of a machine's tuned threshold and its named faults; none where it has neither."""
    machine, said = model.machine(name), []
    if tuning := machine.tuning:
        examples = f"{tuning.healthy:,} healthy and {tuning.faulty:,} faulty examples"
        said.append(f"Its threshold was set from {examples}, at {tuning.factor:.2g} times the trained one.")
        if tuning.lost_db:
            change = "must be about {:.0f} dB louder" if tuning.lost_db > 0 else "may be about {:.0f} dB fainter"
            said.append(f"A fault {change.format(abs(tuning.lost_db))} than before to be caught.")
    if (old := model.manifest.old_threshold(machine)) < 1:
        said.append(f"Lasting sound above the old threshold, which now scores {old:.2f}, still warns.")
    if machine.faults:
        said.append(f"It knows these faults: {'; '.join(map(str, machine.faults))}.")
    return said


def sensitivity_table(found: Sensitivity, *, audio: bool) -> Markup:
    """With `audio`, each level has the start of its example to listen to."""
    sounds = {number: each.example for number, each in enumerate(found.faults) if audio and each.example is not None}
    length, rate = _EXAMPLE_SECONDS * found.sample_rate, found.sample_rate
    segments = [Segment(each[:length], rate, found.heard_up_to) for each in sounds.values()]
    mp3s = dict(zip(sounds, listening.mp3s(segments), strict=True)) if sounds else {}
    cells = [
        (each, mp3s.get(number) and data_uri("audio/mpeg", mp3s[number])) for number, each in enumerate(found.faults)
    ]
    return render("sensitivity.html", found=found, cells=cells, names=NAMES)
