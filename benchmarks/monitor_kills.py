"""Kill the monitor at random moments, and compare what it stored and sent with a run that was never killed.

Two machines get simulated recordings, with faults, stops and recoveries. More arrive before each start, so that there
is work to interrupt. One kill in ten falls at a random moment of the start-up instead.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from monitor_shared import query, rig, trained, write_config

from offkey.datasets.simulator import Machine, write_wav

MACHINES = ("a", "b")
FILES_FOR_START, SEGMENTS_IN_FILE = 3, 10
RECORDS = {
    "scores": """SELECT machines.name, files.name, start, score, state FROM scores
        JOIN machines ON machines.id = scores.machine JOIN files ON files.id = file ORDER BY 1, scores.id""",
    "events": """SELECT name, kind, file, start, peak, ended IS NULL FROM events
        JOIN machines ON machines.id = machine ORDER BY 1, events.id""",
    "states": "SELECT name, state FROM states JOIN machines ON machines.id = machine ORDER BY 1, states.rowid",
}


def record_more(incoming: Path, start: int, rng: random.Random) -> None:
    kinds = [rig.healthy(20), rig.healthy(20), rig.faulty(20), [each * 0.03 for each in rig.healthy(20)]]
    for machine in MACHINES:
        for number in range(FILES_FOR_START):
            sound = np.concatenate(rng.sample(rng.choice(kinds), SEGMENTS_IN_FILE))
            write_wav(incoming / machine / f"{start:03}_{number}.wav", sound)


def scored(client) -> int:
    return sum(each["segments_scored"] for each in client.get("/api/machines").json())


def finish(config: Path, segments: int) -> None:
    with rig.monitor_process(config) as (process, client, _):
        rig.until(lambda: scored(client) >= segments and not query(config.parent, "SELECT 1 FROM outbox"), 1200)
        process.terminate()
        process.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rng, port = random.Random(arguments.seed), rig.free_port()
    with tempfile.TemporaryDirectory() as scratch, rig.mosquitto(port), rig.subscribed(port) as messages:
        root = Path(scratch)
        trained(Machine("pump"), 60, seconds=2).save(root / "pump.offkey")
        machines = [
            {"name": each, "model": root / "pump.offkey", "source": root / each, "settle": "0.05s"} for each in MACHINES
        ]
        killed = write_config(root / "killed", machines, f"{rig.QUICK}[mqtt]\nurl = 'mqtt://127.0.0.1:{port}'")
        segments = at_work = went_back = 0
        start_up = 2.0
        for kill in range(arguments.kills):
            if kill % 10 == 9:
                with subprocess.Popen(
                    [sys.executable, "-m", "offkey", "monitor", killed], stderr=subprocess.DEVNULL
                ) as process:
                    time.sleep(start_up * rng.random())
                    process.kill()
                continue
            record_more(root, kill, rng)
            segments += len(MACHINES) * FILES_FOR_START * SEGMENTS_IN_FILE
            began = time.monotonic()
            with rig.monitor_process(killed) as (process, client, _):
                start_up, target = time.monotonic() - began, rng.randint(segments - 55, segments - 15)
                rig.until(lambda client=client, target=target: scored(client) >= target)
                shown = scored(client)
                time.sleep(0.03 * rng.random())
                process.kill()
            ((stored,),) = query(killed.parent, "SELECT count(*) FROM scores")
            at_work, went_back = at_work + (stored < segments), went_back + (stored < shown)
        finish(killed, segments)
        finish(calm := write_config(root / "calm", machines, rig.QUICK), segments)

        print(f"{arguments.kills} kills, {at_work} of them with sound still to score; {segments} segments.")
        print(f"Times that a count shown by the API was not there after the kill: {went_back}.")
        right = not went_back and query(killed.parent, "PRAGMA integrity_check") == [("ok",)]
        for name, statement in RECORDS.items():
            found, expected = query(killed.parent, statement), query(calm.parent, statement)
            print(f"{name}: {len(found)}, {'the same as' if found == expected else 'DIFFERENT from'} the calm run's.")
            right &= found == expected
        ids = [json.loads(payload)["id"] for topic, payload, _ in messages if topic.endswith("/event")]
        ((due,),) = query(calm.parent, "SELECT count(*) FROM changes")
        print(f"notices: {len(set(ids))} of {due} arrived; {len(ids) - len(set(ids))} came again, with the same id.")
    sys.exit(not right or len(set(ids)) != due)


if __name__ == "__main__":
    main()
