"""What several test files need."""

import csv
import io
import subprocess
import sys

from offkey.datasets.simulator import record, write_wav

RATE = 16_000


def takes(machine, seeds, fault=None, seconds=2.0):
    return [record(machine, seed, seconds=seconds, fault=fault) for seed in seeds]


def write_takes(folder, machine, seeds, fault=None, seconds=2.0):
    for seed in seeds:
        write_wav(folder / f"take_{seed:04}.wav", record(machine, seed, seconds=seconds, fault=fault))
    return folder


def run(*arguments, **options):
    """`offkey` in a process of its own. No input may ever cause a traceback."""
    command = [sys.executable, "-m", "offkey", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", check=False, **options)
    assert "Traceback" not in result.stderr, result.stderr
    return result


def csv_rows(text):
    return list(csv.DictReader(io.StringIO(text)))
