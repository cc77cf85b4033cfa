"""Make the stored history for a new schema version, from simulated sound. Those of earlier versions stay as they are.

From the tests folder: python -m monitor.make_stored_history
"""

import tempfile
import time
from pathlib import Path

import numpy as np
from monitor.rig import RATE, faulty, fleet_in, healthy, only, take

import offkey
from offkey.datasets.simulator import write_wav
from offkey.monitor.actions import handling
from offkey.monitor.describing import draw_card
from offkey.monitor.history import events
from offkey.monitor.history.database import SCHEMA_VERSION

with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    offkey.train([take(seed) for seed in range(40)], sample_rate=RATE).save(folder / "pump.offkey")
    sound = [*healthy(4), *(each * 0.03 for each in healthy(4)), *healthy(6), *faulty(6)]
    write_wav(folder / "incoming" / "20260301T080000Z.wav", np.concatenate(sound))
    with fleet_in(folder, "pump.offkey", top="[[notify]]\nurl = 'json://127.0.0.1:9/never-started'") as fleet:
        while only(fleet).status.segments_scored < len(sound):
            time.sleep(fleet.folders["pump-1"].poll())
        alarm = events.latest(fleet.database)[0].id
        draw_card(fleet.database, only(fleet).judge, alarm, audio=False)
        handling.acknowledge(only(fleet), alarm)
        fleet.database.change("DELETE FROM clips WHERE id NOT IN (SELECT coalesce(clip, 0) FROM events)")  # for size
        fleet.database.rows("VACUUM INTO ?", str(Path(__file__).with_name(f"history-v{SCHEMA_VERSION}.sqlite")))
