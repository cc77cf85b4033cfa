"""The one rule for outputs: each replaces only what offkey wrote as that kind of output, and never an input."""

import json
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from offkey.errors import OffkeyError, UsageError
from offkey.files import check_writable, replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from offkey.arrays import Floats

OutputKind: TypeAlias = Literal[
    "model", "table", "report", "picture", "sound", "progress file", "backup", "file of embeddings"
]

BACKUP_MANIFEST = "offkey-backup.json"

# Every header that a release has written. A table with a column more or less has been worked on, and is kept.
_SCORES = "file machine start end score raw_score state note"
_FIGURES = "machine domain normal anomalous auc pauc precision recall f1 false_alarms"
_HEADERS = [
    _SCORES,
    f"{_SCORES} time",
    "file seconds sample_rate channels level_db clipped_percent silent_percent bandwidth_hz time note error",
    "machine state change after time file start text",
    "machine change band low_hz high_hz limit unit",
    _FIGURES,
    _FIGURES.replace("domain", "domain attributes"),
    f"type {_FIGURES}",
    f"method type {_FIGURES} auc_sd pauc_sd",
    "method type auc auc_sd auc_low auc_high pauc pauc_sd source_auc target_auc harmonic_auc harmonic_pauc "
    "official_score official_sd official_low official_high precision recall f1 false_alarms "
    "train_seconds score_seconds",
]
_OTHER_TABLES = re.compile(
    rb"""\[\s*\]\s*\Z                                                   # JSON without rows
    | \{\n\ \ "year":\ \w+,\n\ \ "(overview|official_score)":           # a benchmark, or a submission's figures
    | \#\#\ Overview\n\n\|\ method\ \|\ type\ \|                        # a benchmark in Markdown
    | (method|type|machine)\ \ [ \w%]*(\ anomalous|\ p?AUC\ %)[ \w%]*\n # figures in aligned columns
    | (\[\n)?(\{")?(model|method)\b.{,4000}\bformat_version\b.{,99}\boffkey_version\b  # a model's description
    """,
    re.VERBOSE | re.DOTALL,
)

EMBEDDINGS_SIGNATURE = "offkey_views"  # the array that names the views

_SIGNATURE = "Drawn by offkey"
_SOUND_SIGNATURE = "An example made by offkey"
# Pictures without the signature, as version 0.1.0 drew them, are known by their size or their words.
_UNSIGNED_PICTURES = re.compile(
    rb"""\x89PNG.{8}IHDR\0\0\x05\x28\0\0\x03\x39.{,40}Matplotlib                       # 1320 by 825
    | \x89PNG.{8}IHDR\0\0(\x02\x10|\x03\xa8|\x05\x40|\x06\xd8).{,40}Matplotlib.{,80}pHYs\0\0\x12\x74  # ROC, 120 dpi
    | \xff\xd8.{4}JFIF.{4}\0\x6e\0\x6e.{,400}\xff\xc0.{3}\x03\x39\x05\x28              # 1320 by 825 at 110 dpi
    | %PDF.*/MediaBox\ \[\ 0\ 0\ 864\ 540\ \](?=.*/Producer\ \(Matplotlib)            # 12 by 7.5 inches
    | <\?xml.*<!--\ dB\ against\ normal\ -->
    """,
    re.VERBOSE | re.DOTALL,
)

_TEXT_BYTES = 200_000  # past any header, and a report's style sheet
_PICTURE_BYTES = 20_000_000  # all of it, since a PDF names its maker at the end


def check_output(path: Path | None, kind: OutputKind, inputs: Iterable[Path] = ()) -> None:
    """Fail now, and not after the long job whose result goes to `path`."""
    if path is None:
        return
    if path.is_file():
        if any(each.is_file() and path.samefile(each) for each in inputs):
            raise UsageError(f"{path} is one of the inputs: choose another name for the output")
        try:
            replaceable = not path.stat().st_size or _RECOGNISERS[kind](path)
        except OSError as error:
            raise OffkeyError(f"cannot tell whether {path} may be replaced: {error.strerror}") from error
        if not replaceable:
            raise UsageError(f"{path} exists and is not a {kind} that offkey wrote: move it, or choose another name")
    check_writable(path)


@contextmanager
def writing(path: Path, kind: OutputKind) -> Iterator[Path]:
    """Give a scratch path to write to. It takes the place of `path` if the block ends well and the rule allows it."""
    check_output(path, kind)
    with replacing(path) as scratch:
        yield scratch
        check_output(path, kind)  # a file may have come during a long job


def save_figure(figure: "Figure", path: Path, dpi: int) -> None:
    """In the format of the name's extension, and signed so that a later picture may replace it."""
    form = path.suffix[1:].lower() or "png"
    signed: dict[str, Any] = {"metadata": {"Creator": _SIGNATURE}}
    if form in ("jpg", "jpeg"):
        signed = {"pil_kwargs": {"comment": _SIGNATURE}}
    elif form in ("tif", "tiff"):
        signed = {"pil_kwargs": {"software": _SIGNATURE}}
    elif form == "webp":
        signed = {"pil_kwargs": {"xmp": _SIGNATURE.encode()}}
    with writing(path, "picture") as scratch:
        figure.savefig(scratch, format=form, dpi=dpi, **signed)


def save_sound(samples: "Floats", sample_rate: int, path: Path) -> None:
    """As a float WAV file, which holds any level, and signed so that a later one may replace it."""
    import av

    with writing(path, "sound") as scratch, scratch.open("wb") as file, av.open(file, "w", format="wav") as container:
        container.metadata["comment"] = _SOUND_SIGNATURE
        stream = container.add_stream("pcm_f32le", rate=sample_rate, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples.astype("float32")[None], "flt", "mono")
        frame.sample_rate = sample_rate
        container.mux([*stream.encode(frame), *stream.encode(None)])


def _beginning(path: Path, size: int = _TEXT_BYTES) -> bytes:
    with path.open("rb") as file:
        return file.read(size)


def _is_model(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive, archive.open("manifest.json") as manifest:
            return b'"offkey_version"' in manifest.read(_TEXT_BYTES)
    except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, RuntimeError):
        return False


def _is_backup(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return BACKUP_MANIFEST in archive.namelist()
    except (zipfile.BadZipFile, ValueError, RuntimeError):
        return False


def _is_embeddings(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return f"{EMBEDDINGS_SIGNATURE}.npy" in archive.namelist()
    except zipfile.BadZipFile:
        return False


def _is_table(path: Path) -> bool:
    beginning = _beginning(path)
    first_line = beginning.removeprefix(b"[\n").partition(b"\n")[0].decode(errors="replace")
    try:
        headings = [*json.loads(first_line.removesuffix(",")).keys()]
    except (ValueError, AttributeError, RecursionError):
        headings = re.split(",|  +", first_line.strip())
    headings = [each for each in headings if not each.startswith("share_")]  # a model's views have any names
    return " ".join(headings) in _HEADERS or bool(_OTHER_TABLES.match(beginning))


def _is_report(path: Path) -> bool:
    beginning = _beginning(path)
    return beginning.lstrip().startswith(b"<!doctype html>") and b'<body class="offkey"' in beginning


def _is_picture(path: Path) -> bool:
    content = _beginning(path, _PICTURE_BYTES)
    return _SIGNATURE.encode() in content or bool(_UNSIGNED_PICTURES.match(content))


def _is_sound(path: Path) -> bool:
    return _SOUND_SIGNATURE.encode() in _beginning(path)


def _is_progress_file(path: Path) -> bool:
    """A power cut can leave zeros in place of its first line."""
    beginning = _beginning(path)
    return bool(re.match(rb"[0-9a-f]{16}-[0-9a-f]{24} ", beginning)) or not beginning.strip(b"\0")


_RECOGNISERS: dict[OutputKind, Callable[[Path], bool]] = {
    "model": _is_model,
    "backup": _is_backup,
    "file of embeddings": _is_embeddings,
    "table": _is_table,
    "report": _is_report,
    "picture": _is_picture,
    "sound": _is_sound,
    "progress file": _is_progress_file,
}
