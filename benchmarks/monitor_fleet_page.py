"""What the page of all machines costs in a large plant: CPU time in the monitor, and the wait in Chromium.

The scores are made up, a tenth of the machines are in alarm, and no sound is being scored meanwhile.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import httpx
import numpy as np
from monitor_shared import chromium, rig, trained, write_config

from offkey.datasets.simulator import Machine
from offkey.model.rows import Row
from offkey.monitor.config_file import read_config
from offkey.monitor.fleet import Fleet, open_fleet
from offkey.monitor.serve import serving
from offkey.monitor.status import RECENT_SCORES


def give_new_scores(fleet: Fleet, random: np.random.Generator) -> None:
    """To every machine, so that the page can reuse nothing."""
    for watch in fleet.watches.values():
        with watch.journal.changing() as status:
            status.recent = tuple(random.normal(0, 0.3, RECENT_SCORES).tolist())
            status.time = status.heard_at = time.time()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--machines", type=int, default=500)
    parser.add_argument("--repeats", type=int, default=5)
    arguments, random = parser.parse_args(), np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        trained(Machine("pump"), 40, seconds=2).save(folder / "pump.offkey")
        (folder / "incoming").mkdir()
        machines = [
            {"name": f"pump-{n}", "model": "pump.offkey", "source": "incoming"} for n in range(arguments.machines)
        ]
        with (
            open_fleet(read_config(write_config(folder, machines, rig.QUICK))) as fleet,
            serving(fleet) as address,
            httpx.Client(base_url=address, trust_env=False, timeout=60) as client,
            chromium() as browser,
        ):
            for watch in list(fleet.watches.values())[::10]:
                assert rig.judged(watch, [Row("", "", 0, 2, 50, 0, "anomalous")] * 6) == "alarm"
            costs, waits = [], []
            for _ in range(arguments.repeats):
                give_new_scores(fleet, random)
                before = time.process_time()
                answer = client.get("/")
                costs.append(1000 * (time.process_time() - before))
                give_new_scores(fleet, random)
                with browser.new_page() as page:
                    page.goto(address)
                    waits.append(page.evaluate("performance.getEntriesByType('navigation')[0].domComplete"))
                    assert page.locator(".machine").count() == arguments.machines
    print(f"{arguments.machines} machines in {answer.num_bytes_downloaded / 1000:.0f} kB")
    for name, times in {
        "CPU time of a request, with its client's": costs,
        "until Chromium has loaded it": waits,
    }.items():
        print(f"{name}: median {statistics.median(times):.0f} ms, longest {max(times):.0f} ms")


if __name__ == "__main__":
    main()
