"""Does the same sound get the same state however it is saved?

python benchmarks/formats.py CLIPS_FOLDER MODEL...
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile

import offkey

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import encode

FORMATS = {
    "24 bit": ("wav", "pcm_s24le", None, 1),
    "float": ("wav", "pcm_f32le", None, 1),
    "FLAC, 44.1 kHz": ("flac", "flac", 44_100, 1),
    "48 kHz stereo": ("wav", "pcm_s16le", 48_000, 2),
    "MP3, 192 kbit/s": ("mp3", "libmp3lame", 44_100, 2),
    "AAC, 192 kbit/s": ("m4a", "aac", 48_000, 1),
}


def states(model, files):
    return np.array([row.state for row in model.score(files, per_file=True)])


if __name__ == "__main__":
    clips, models = sorted(Path(sys.argv[1]).glob("*.wav")), [offkey.load(path) for path in sys.argv[2:]]
    originals = [states(model, clips) for model in models]
    print("| same state |", *(f"`{model.manifest.method}` |" for model in models))
    for title, (suffix, codec, rate, channels) in FORMATS.items():
        with tempfile.TemporaryDirectory() as folder:
            copies = []
            for clip in clips:
                samples, own_rate = soundfile.read(clip)
                copies.append(
                    encode(Path(folder, f"{clip.stem}.{suffix}"), [samples] * channels, own_rate, codec, new_rate=rate)
                )
            shares = [np.mean(states(model, copies) == each) for model, each in zip(models, originals, strict=True)]
        print(f"| {title} |", *(f"{share:.1%} |" for share in shares), flush=True)
