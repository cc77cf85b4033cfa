"""Many machines at real-time rate: what is dropped, the monitor's CPU time and memory, and how fast its API answers.

Each machine has its own copy of a `profile` model, and gets simulated 16 kHz sound either from GStreamer's RTSP server
or as a file every 10 s. The server, the writer of the files and the API's client run on the same cores.
"""

import argparse
import shutil
import sys
import tempfile
import threading
import time
from contextlib import ExitStack
from itertools import count, cycle
from pathlib import Path

import numpy as np
from monitor_shared import rig, trained, write_config
from prometheus_client.parser import text_string_to_metric_families

from offkey.datasets.simulator import Machine, record, write_wav

SECONDS = 10
REQUESTS = ("/api/machines", "/api/machines/m0", "/api/machines/m0/scores?limit=100", "/api/events", "/healthz")


def write_files(folder: Path, machines: int, takes: list[np.ndarray], stop: threading.Event) -> None:
    began = time.monotonic()
    for step in count():
        if stop.wait(max(0.0, began + step * SECONDS / machines - time.monotonic())):
            return
        turn, machine = divmod(step, machines)
        write_wav(folder / f"m{machine}" / f"{turn:06}.wav", takes[turn % len(takes)])
        (folder / f"m{machine}" / f"{turn - 12:06}.wav").unlink(missing_ok=True)


def totals(client) -> dict[str, float]:
    """The monitor's own metrics, summed over the machines. Those of its process are there on Linux only."""
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {family.name: sum(sample.value for sample in family.samples) for family in families}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--machines", type=int, default=200)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--source", choices=["rtsp", "folder"], default="rtsp")
    parser.add_argument("--training", type=int, default=180, help="segments in each model")
    arguments = parser.parse_args()
    pump, length, stop = Machine("pump"), 60 * arguments.minutes, threading.Event()
    takes = [record(pump, 10_000 + seed) for seed in range(12)]
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        folder, port, machines = Path(scratch), rig.free_port(), []
        trained(pump, arguments.training).save(folder / "pump.offkey")
        for name in (f"m{number}" for number in range(arguments.machines)):
            (folder / name).mkdir()
            # A user name of its own makes each address a connection of its own.
            source = f"rtsp://{name}:x@127.0.0.1:{port}/sound" if arguments.source == "rtsp" else name
            machines.append(
                {
                    "name": name,
                    "source": source,
                    "model": shutil.copy(folder / "pump.offkey", folder / f"{name}.offkey"),
                }
            )
        if arguments.source == "rtsp":
            write_wav(folder / "sound.wav", np.concatenate(takes * (round(length / 120) + 3)))
            stack.enter_context(rig.rtsp_server(port, folder / "sound.wav"))
        _, client, log = stack.enter_context(rig.monitor_process(write_config(folder, machines)))
        if arguments.source == "folder":
            (writer := threading.Thread(target=write_files, args=(folder, len(machines), takes, stop))).start()
            stack.callback(writer.join)
            stack.callback(stop.set)
        for _ in range(90):
            if all(each["segments_scored"] for each in client.get("/api/machines").json()):
                break
            time.sleep(1)
        else:
            sys.exit(f"Not every machine was heard:\n{log.read_text(encoding='utf-8')[-2000:]}")

        samples, waits, began = [totals(client)], [], time.monotonic()
        for request in cycle(REQUESTS):
            asked = time.monotonic()
            if asked - began >= length:
                break
            client.get(request)
            waits.append(time.monotonic() - asked)
            if asked - began > len(samples) * length / 10:
                samples.append(totals(client))
            time.sleep(0.2)
        first, last, elapsed = samples[0], totals(client), time.monotonic() - began
        events, health = client.get("/api/events?limit=10000").json(), client.get("/healthz").json()
        print(*log.read_text(encoding="utf-8").splitlines()[:6], sep="\n")

    scored = last["offkey_segments_scored"] - first["offkey_segments_scored"]
    print(f"{len(machines)} machines ({arguments.source}) for {elapsed:.0f} s, from when all had been heard once.")
    print(f"Scored {scored:.0f} segments; real time gives {len(machines) * elapsed / SECONDS:.0f}.")
    print(f"Dropped {last['offkey_segments_dropped']:.0f}; {last['offkey_waiting']:.0f} waiting at the end.")
    print(f"{len(events)} events; health: {health}.")
    print(f"CPU: {(last['process_cpu_seconds'] - first['process_cpu_seconds']) / elapsed:.2f} cores.")
    print("Memory in MB:", *(f"{each['process_resident_memory_bytes'] / 1e6:.0f}" for each in [*samples, last]))
    print(
        "API, ms: median {:.0f}, 95th percentile {:.0f}, longest {:.0f}.".format(
            *1000 * np.percentile(waits, [50, 95, 100])
        )
    )


if __name__ == "__main__":
    main()
