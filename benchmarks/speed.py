"""offkey beside its peers, from files to scores, in one run. It writes its table into docs/benchmarks.md.

python benchmarks/speed.py TOYCAR_FOLDER [--parts scoring,spectra,paper,training,start,limits]

Run it on an idle machine. Each pair takes turns for several rounds, and each side's best round counts.
"""

import argparse
import pickle
import re
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path
from unittest import mock

import librosa
import numpy as np
import torch
from pyod.models.audio_ae import AudioAE
from pyod.models.embedding import EmbeddingOD
from torch.utils.flop_counter import FlopCounterMode

import offkey
from offkey.datasets.reading import open_recording
from offkey.datasets.recording import Recording
from offkey.features.spectra import log_mel, power_spectrogram
from offkey.networks import export
from offkey.parallel import ordered_map

DOCS = Path(__file__).parents[1] / "docs" / "benchmarks.md"
RATE = 16_000


def seconds(job):
    began = time.perf_counter()
    job()
    return time.perf_counter() - began


def best_of(rounds, *jobs):
    return np.min([[seconds(job) for job in jobs] for _ in range(rounds)], axis=0)


def decoded(file):
    with open_recording(Recording(file)) as decoder:
        return np.concatenate([block[0] for block in decoder.blocks()])


class Bench:
    def __init__(self, folder):
        self.folder = folder
        self.train, self.test = (sorted(map(str, (folder / split).glob("*.wav"))) for split in ("train", "test"))
        self.model = cache(self._model)
        self.peer = cache(lambda: AudioAE(sr=RATE, epoch_num=1).fit(self.train[::8]))

    def _model(self, method, recipe="tuned"):
        """A model and its PyTorch network. How long a network trained does not change how fast it scores."""
        settings = {} if method == "profile" else {"steps": 2}
        with mock.patch.object(export, "to_onnx", wraps=export.to_onnx) as exporting:
            model = offkey.train(
                self.train[:: 1 if recipe == "tuned" else 40], method, recipe=recipe, settings=settings
            )
        return model, exporting.call_args and exporting.call_args.args[0]

    def scoring(self):
        targets = {"profile": 4, "aithu": 4, "dptrans": 2, "ensemble": 1}
        jobs = [lambda method=method: self.model(method)[0].score(self.test) for method in targets]
        theirs, *ours = best_of(4, lambda: self.peer().decision_function(self.test), *jobs) / len(self.test)
        for (method, target), each in zip(targets.items(), ours, strict=True):
            yield f"score a clip with `{method}`", each, "PyOD `AudioAE`", theirs, target

    def spectra(self):
        def theirs():
            for file in self.test:
                librosa.feature.melspectrogram(y=librosa.load(file, sr=RATE)[0], sr=RATE, n_fft=1024, n_mels=128)

        ours, other = best_of(4, lambda: list(ordered_map(lambda file: log_mel(decoded(file)), self.test)), theirs)
        yield "a file to log-mel", ours / len(self.test), "librosa", other / len(self.test), 3

    def paper(self):
        for method, files in ("dptrans", self.test[:8]), ("aithu", self.test[:40]):
            model, network = self.model(method, "paper")

            @torch.no_grad()
            def plain(model=model, network=network, files=files):
                segments = (offkey.Segment(librosa.load(file, sr=RATE)[0], RATE, 8000) for file in files)
                windows = (model.method.windows(model.method.spectrogram(segment)) for segment in segments)
                return [float(network(torch.tensor(each))[:, 0].mean()) for each in windows]

            np.testing.assert_allclose([row.raw_score for row in model.score(files)], plain(), atol=1e-3)
            ours, theirs = best_of(2, lambda model=model, files=files: model.score(files), plain) / len(files)
            yield f"score a clip with `{method}`, paper recipe", ours, "the same network in PyTorch", theirs, 2

    def training(self):
        def peer():
            for unit in self.model("profile")[0].machines:
                EmbeddingOD.for_audio("balanced").fit([file for file in self.train if unit in Path(file).name])

        EmbeddingOD.for_audio("balanced").fit(self.train[:10])  # compiles librosa's functions
        self.model("aithu")
        yield (
            "train `profile`",
            best_of(3, lambda: offkey.train(self.train))[0],
            "PyOD `EmbeddingOD`",
            seconds(peer),
            10,
        )
        baseline = seconds(lambda: offkey.train(self.train, "autoencoder", recipe="paper"))
        for method, target in ("aithu", 4), ("dptrans", 2):
            began, model = time.perf_counter(), offkey.train(self.train, method)
            took, auc = time.perf_counter() - began, offkey.evaluate(model, self.test).mean.auc
            yield f"train `{method}`, to AUC {100 * auc:.1f}", took, "`autoencoder`, paper recipe", baseline, target

    def start(self):
        with tempfile.TemporaryDirectory() as folder:

            def python(*arguments):
                return lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True, cwd=folder)

            clip = str(Path(self.test[0]).absolute())
            Path(folder, "peer").write_bytes(pickle.dumps(self.peer()))
            theirs = python("-c", f"import pickle; pickle.load(open('peer', 'rb')).decision_function([{clip!r}])")
            for method in ("profile", "ensemble"):
                self.model(method)[0].save(Path(folder, method))
                ours, other = best_of(3, python("-m", "offkey", "score", method, clip), theirs)
                yield f"a new process scores one file, `{method}`", ours, "PyOD `AudioAE`", other, 3

    def limits(self):
        """The least that each path could take: decoding, one FFT pass, and the network at the matrix-product rate."""
        square = torch.rand(1024, 1024)
        flops_in_second = 2 * 1024**3 / best_of(20, lambda: square @ square)[0]

        def read(file):
            return power_spectrogram(decoded(file), 1024).shape

        reading = best_of(4, lambda: list(ordered_map(read, self.test)))[0] / len(self.test)
        flops = {"profile": 0}
        for method in ("aithu", "dptrans"):
            model, network = self.model(method)
            windows = model.method.windows(offkey.Segment(decoded(self.test[0]), RATE, 7000).log_mel)
            with (
                torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH),
                FlopCounterMode(display=False) as counter,
            ):
                network(torch.tensor(windows))
            flops[method] = counter.get_total_flops()
        for method, count in (flops | {"ensemble": sum(flops.values())}).items():
            ours = best_of(3, lambda method=method: self.model(method)[0].score(self.test))[0] / len(self.test)
            limit = (
                f"its limit ({count / 1e6:.0f} MFLOP at {flops_in_second / 1e9:.0f} GFLOP/s)" if count else "its limit"
            )
            yield f"score a clip with `{method}`", ours, limit, reading + count / flops_in_second, None


def written(duration):
    return f"{duration:.3g} s" if duration >= 0.5 else f"{1000 * duration:.3g} ms"


def main():
    parts = "scoring,spectra,paper,training,start,limits"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--parts", default=parts, help="with fewer, the table is only printed")
    arguments = parser.parse_args()
    bench = Bench(arguments.folder)
    lines = ["| job | offkey | against | its time | times as fast | target |", "|---|---|---|---|---|---|"]
    for part in arguments.parts.split(","):
        for job, ours, peer, theirs, target in getattr(bench, part)():
            lines.append(
                f"| {job} | {written(ours)} | {peer} | {written(theirs)} | {theirs / ours:.2f} | {target or ''} |"
            )
            print(lines[-1], flush=True)
    if arguments.parts == parts:
        table = "<!-- speed -->\n" + "\n".join(lines) + "\n<!-- /speed -->"
        text = re.sub(r"<!-- speed -->.*<!-- /speed -->", table, DOCS.read_text(encoding="utf-8"), flags=re.S)
        DOCS.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
