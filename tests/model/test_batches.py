"""Long jobs: memory, processes, a real Dask cluster, and going on after a stop."""

import json
import shutil
import subprocess
import sys
import time
import tracemalloc
from contextlib import ExitStack
from itertools import islice

import numpy as np
import pytest
from support import RATE, run, takes

import offkey
from offkey.datasets.simulator import Machine, write_wav
from offkey.model.batches import is_worth_helpers
from offkey.model.resuming import resuming
from offkey.parallel import CORES


def test_memory_does_not_grow_with_the_length_of_a_file(pump_model, tmp_path):
    model, peaks = offkey.load(pump_model), []
    for minutes in (2, 10):
        write_wav(
            tmp_path / "long.wav", np.resize(np.concatenate(takes(Machine("pump"), range(5))), minutes * 60 * RATE)
        )
        tracemalloc.start()
        assert sum(1 for _ in model.iter_scores(tmp_path / "long.wav")) == minutes * 30
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 3e6  # the extra sound alone is 31 MB


def test_processes_give_the_rows_of_a_local_run(pump, pump_model, monkeypatch):
    monkeypatch.chdir(pump)
    model, sources = offkey.load(pump_model), ["healthy", "missing.wav", "today", "healthy"]
    assert model.score(sources, jobs=2) == model.score(sources)


def test_a_large_job_gets_helpers_and_the_same_rows(pump, pump_model):
    model = offkey.load(pump_model)
    recordings = model.recordings([pump / "healthy"] * 45)
    assert is_worth_helpers(model, recordings) == (CORES > 1)
    assert not is_worth_helpers(model, recordings[:100])
    assert list(model.score(recordings)) == list(model.score(pump / "healthy")) * 45


def test_a_cluster_that_loses_a_worker_loses_no_row(pump, pump_model, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed", reason="the cluster extra is not installed")
    model, sources, address_file = offkey.load(pump_model), [pump / "healthy"] * 30, tmp_path / "scheduler.json"
    with ExitStack() as running:

        def dask(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1", "--no-dashboard"]
            process = running.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL, cwd=tmp_path))
            running.callback(process.kill)
            return process

        scheduler = dask(
            "scheduler", "--port", "0", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", address_file
        )
        while not (address_file.exists() and address_file.read_text().rstrip().endswith("}")):
            assert scheduler.poll() is None
            time.sleep(0.1)
        address = json.loads(address_file.read_text())["address"]
        workers = [dask("worker", address, "--nthreads", "1", "--no-nanny") for _ in range(2)]
        with distributed.Client(address) as client:
            client.wait_for_workers(2, timeout=120)
        rows = model.iter_scores(sources, scheduler=address)
        early = list(islice(rows, 100))
        workers[0].kill()
        assert [*early, *rows] == list(model.score(pump / "healthy")) * 30

        monkeypatch.chdir(pump)  # a folder other than the workers'
        here, there = (offkey.benchmark("today", "profile", folds=6, scheduler=each) for each in (None, address))
        assert not there.problems and there.sections == here.sections != []


def test_a_stopped_job_scores_only_what_is_left_or_has_changed(pump, pump_model, tmp_path):
    folder = shutil.copytree(pump / "today" / "normal", tmp_path / "sound")
    (folder / "take_0100.wav").rename(folder / "20270102_030000.wav")
    model, journal, asked = offkey.load(pump_model), tmp_path / "journal", []
    recordings = model.recordings(folder)

    def score(remaining):
        asked.append([each.path.stem for each in remaining])
        return model.score_recordings(remaining)

    list(islice(resuming(score, recordings, journal, "job"), 4))
    journal.write_bytes(journal.read_bytes()[:-20])  # the stop came in the middle of a line
    shutil.copy(pump / "today" / "faulty" / "take_0200.wav", folder / "take_0101.wav")
    assert list(resuming(score, recordings, journal, "job")) == list(model.score_recordings(recordings))
    assert asked[1] == ["take_0101", "take_0103", "take_0104", "take_0105"]
    list(resuming(score, recordings, journal, "another-model"))
    assert len(asked[2]) == 6


def test_a_killed_command_leaves_the_old_output_and_goes_on(pump, pump_model, tmp_path):
    (tmp_path / "list.csv").write_text(
        "path,end\n" + "".join(f"{pump}/healthy/take_0000.wav,{1 + n / 1000}\n" for n in range(1000))
    )
    output, journal = tmp_path / "scores.csv", tmp_path / "scores.csv.resume"
    output.write_text("file,machine,start,end,score,raw_score,state,note\n")
    arguments = ["score", pump_model, tmp_path / "list.csv"]
    with subprocess.Popen([sys.executable, "-m", "offkey", *arguments, "-o", output]) as process:
        while process.poll() is None and not (journal.exists() and journal.stat().st_size > 2000):
            time.sleep(0.005)
        process.kill()
    assert output.read_text() == "file,machine,start,end,score,raw_score,state,note\n"
    assert run(*arguments, "-o", output).returncode == 0
    assert output.read_text() == run(*arguments, "--format", "csv").stdout
    assert sorted(each.name for each in tmp_path.iterdir()) == ["list.csv", "scores.csv"]
