"""What the monitor's benchmarks share. They start the same real servers as its tests."""

import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import offkey
from offkey.datasets.simulator import Machine, record

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from browser import chromium
from monitor import rig

__all__ = ["RATE", "chromium", "query", "rig", "trained", "write_config"]

RATE = 16_000


def trained(machine: Machine, takes: int, seconds: float = 10.0) -> offkey.Model:
    """On the seeds below `takes`."""
    return offkey.train([record(machine, seed, seconds=seconds) for seed in range(takes)], sample_rate=RATE)


def write_config(folder: Path, machines: list[dict[str, object]], sections: str = "") -> Path:
    tables = ["[[machines]]\n" + "".join(f"{key} = '{value}'\n" for key, value in each.items()) for each in machines]
    folder.mkdir(exist_ok=True)
    (path := folder / "monitor.toml").write_text("\n".join([sections, "[web]\nport = 0", *tables]), encoding="utf-8")
    return path


def query(folder: Path, statement: str) -> list[tuple]:
    with closing(sqlite3.connect(folder / "history" / "history.sqlite")) as history:
        return history.execute(statement).fetchall()
