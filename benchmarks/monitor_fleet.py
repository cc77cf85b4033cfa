"""Many machines at real-time rate: what is dropped, the monitor's CPU time and memory, and how fast it answers.

Each machine has its own `profile` model in the monitor, and gets simulated 16 kHz sound either from GStreamer's RTSP
server or as a file every 10 s. A share of them has a clear fault throughout. The servers, the writer of the files and
the client run on the same cores. The figures of the monitor's process are there on Linux only.
"""

import argparse
import os
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack
from itertools import count, cycle
from pathlib import Path

import numpy as np
from monitor_shared import rig, trained, write_config
from prometheus_client.parser import text_string_to_metric_families

from offkey.datasets.simulator import OBVIOUS, Fault, Machine, record, write_wav

SECONDS = 10
TAKES = 12
REQUESTS = ("/", "/api/machines", "/api/machines/m0/scores?limit=100", "/api/events")
ADDED = 3  # machines, one after another, while it is under load
LONGEST_START = 300  # seconds


def write_files(folder: Path, sounds: list[list[np.ndarray]], stop: threading.Event) -> None:
    began = time.monotonic()
    for step in count():
        if stop.wait(max(0.0, began + step * SECONDS / len(sounds) - time.monotonic())):
            return
        turn, machine = divmod(step, len(sounds))
        write_wav(folder / f"m{machine}" / f"{turn:06}.wav", sounds[machine][turn % TAKES])
        (folder / f"m{machine}" / f"{turn - TAKES:06}.wav").unlink(missing_ok=True)


def totals(client) -> dict[str, float]:
    """The monitor's own metrics, summed over the machines."""
    wanted = ("offkey_segments", "offkey_waiting", "process_")
    lines = [line for line in client.get("/metrics").text.splitlines() if line.startswith(wanted)]
    sums: dict[str, float] = {}
    for family in text_string_to_metric_families("\n".join(lines)):
        sums[family.name] = sums.get(family.name, 0) + sum(sample.value for sample in family.samples)
    return sums


def timed(request, *arguments, **options) -> float:
    began = time.monotonic()
    request(*arguments, **options).raise_for_status()
    return time.monotonic() - began


def prepare(folder: Path, arguments: argparse.Namespace, stack: ExitStack) -> tuple[list[dict], list[list[np.ndarray]]]:
    """Each machine's settings and sound. The last few are not in the configuration."""
    pump, model = Machine("pump"), folder / "pump.offkey"
    trained(pump, arguments.training).save(model)
    faults = {"healthy": None, "faulty": Fault("impacts", OBVIOUS)}
    takes = {
        kind: [record(pump, 10_000 + seed, fault=fault) for seed in range(TAKES)] for kind, fault in faults.items()
    }
    ports = {kind: rig.free_port() for kind in takes}
    if arguments.source == "rtsp":
        repeats = round((60 * arguments.minutes + LONGEST_START) / (SECONDS * TAKES)) + 2
        for kind, port in ports.items():
            write_wav(folder / f"{kind}.wav", np.concatenate(takes[kind] * repeats))
            stack.enter_context(rig.rtsp_server(port, folder / f"{kind}.wav", "shared"))
    machines, sounds = [], []
    for number in range(arguments.machines + ADDED):
        name = f"m{number}"
        kind = "faulty" if int((number + 1) * arguments.anomalous) > int(number * arguments.anomalous) else "healthy"
        (folder / name).mkdir()
        os.link(model, folder / f"{name}.offkey")  # the monitor takes it for another model
        # A user name of its own makes each address a connection of its own.
        source = f"rtsp://{name}:x@127.0.0.1:{ports[kind]}/sound" if arguments.source == "rtsp" else name
        machines.append({"name": name, "source": source, "model": f"{name}.offkey"})
        sounds.append(takes[kind])
    return machines, sounds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--machines", type=int, default=500)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--source", choices=["rtsp", "folder"], default="rtsp")
    parser.add_argument("--training", type=int, default=1040, help="segments to train on; a model keeps up to 1,024")
    parser.add_argument("--anomalous", type=float, default=0.1, help="the share of machines with a fault")
    arguments = parser.parse_args()
    length, stop = 60 * arguments.minutes, threading.Event()
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        folder = Path(scratch)
        machines, sounds = prepare(folder, arguments, stack)
        started = time.monotonic()
        process, client, log = stack.enter_context(rig.monitor_process(write_config(folder, machines[:-ADDED])))
        print(f"The dashboard was up after {time.monotonic() - started:.0f} s.", flush=True)
        client.headers["authorization"] = f"Bearer {(folder / 'history' / 'token').read_text().strip()}"
        if arguments.source == "folder":
            (writer := threading.Thread(target=write_files, args=(folder, sounds, stop))).start()
            stack.callback(writer.join)
            stack.callback(stop.set)
        while not all(each["segments_scored"] for each in client.get("/api/machines").json()):
            if time.monotonic() - started > LONGEST_START:
                sys.exit(f"Not every machine was heard:\n{log.read_text(encoding='utf-8')[-2000:]}")
            time.sleep(2)
        print(f"Every machine had been scored after {time.monotonic() - started:.0f} s.", flush=True)

        first, began = totals(client), time.monotonic()
        waits: dict[str, list[float]] = {request: [] for request in REQUESTS}
        for request in cycle(REQUESTS):  # the fleet page about every 2 s, as a browser asks for it
            if time.monotonic() - began >= length:
                break
            waits[request].append(timed(client.get, request))
            time.sleep(0.5)
        last, elapsed = totals(client), time.monotonic() - began
        adding = [timed(client.post, "/api/machines", json=each) for each in machines[-ADDED:]]
        events, health = client.get("/api/events?limit=10000").json(), client.get("/healthz").json()
        status = Path(f"/proc/{process.pid}/status").read_text(encoding="utf-8")

    def rise(metric: str) -> float:
        return last[metric] - first[metric]

    print(f"{arguments.machines} machines ({arguments.source}) for {elapsed:.0f} s, from when all had been heard once.")
    in_real_time = arguments.machines * elapsed / SECONDS
    print(f"Scored {rise('offkey_segments_scored_total'):.0f} segments; real time gives {in_real_time:.0f}.")
    print(f"Dropped {last['offkey_segments_dropped_total']:.0f} since the start; {last['offkey_waiting']:.0f} waiting.")
    print(f"Events: {dict(Counter(each['kind'] for each in events))}; health: {health}.")
    print(f"CPU: {rise('process_cpu_seconds_total') / elapsed:.2f} cores.")
    memory = [each["process_resident_memory_bytes"] / 1e6 for each in (first, last)]
    peak = int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
    print("Memory: {:.0f} MB at first, {:.0f} MB at the end, and at most {:.0f} MB.".format(*memory, peak))
    for request, seconds in waits.items():
        figures = 1000 * np.percentile(seconds, [50, 95, 100])
        print("{}, in ms: median {:.0f}, 95th percentile {:.0f}, longest {:.0f}.".format(request, *figures))
    print(f"Adding a machine took {', '.join(f'{each:.2f}' for each in adding)} s.")


if __name__ == "__main__":
    main()
