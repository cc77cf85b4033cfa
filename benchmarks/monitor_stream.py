"""Whether a stream gets the same scores as the same sound in a file.

Simulated sound, healthy and then faulty, goes from GStreamer's RTSP server to the monitor as 16-bit PCM at its real
speed: once at the model's sample rate, and once at 48 kHz, which the monitor has to resample.
"""

import argparse
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from monitor_shared import RATE, query, rig, trained, write_config

from offkey.audio.segments import resample
from offkey.datasets.simulator import Fault, Machine, record, write_wav


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--segments", type=int, default=12, help="of 10 s each")
    number = parser.parse_args().segments
    pump, differences = Machine("pump"), []
    model = trained(pump, 40)
    takes = [
        record(pump, 1000 + seed, fault=Fault("impacts") if seed >= number / 2 else None) for seed in range(number)
    ]
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as servers:
        folder, machines = Path(scratch), []
        model.save(folder / "pump.offkey")
        for rate in (RATE, 48_000):
            write_wav(wav := folder / f"{rate}.wav", resample(np.concatenate(takes), RATE, rate), rate)
            servers.enter_context(rig.rtsp_server(port := rig.free_port(), wav))
            machines.append({"name": rate, "model": "pump.offkey", "source": f"rtsp://127.0.0.1:{port}/sound"})
        with rig.monitor_process(write_config(folder, machines)) as (_, client, _):
            rig.until(
                lambda: all(each["segments_scored"] >= number for each in client.get("/api/machines").json()),
                20 * number + 60,
            )
        for index, machine in enumerate(machines, 1):
            live = [row[0] for row in query(folder, f"SELECT score FROM scores WHERE machine = {index} ORDER BY id")]
            stored = [row.score for row in model.score(folder / f"{machine['name']}.wav")]
            differences.append(np.abs(np.subtract(live[:number], stored)).max())
            print(
                f"{machine['name']} Hz: {number} scores from {min(stored):.2f} to {max(stored):.2f}; "
                f"the largest difference is {differences[-1]:g}."
            )
    sys.exit(any(differences))


if __name__ == "__main__":
    main()
