"""How long a machine's page takes to open in Chromium, with a long history of made-up scores, one every 10 s."""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

from monitor_shared import chromium, rig, trained, write_config

from offkey.datasets.simulator import Machine
from offkey.monitor.config_file import read_config
from offkey.monitor.fleet import open_fleet
from offkey.monitor.units import DAY
from offkey.monitor.web.pages import SPANS

COUNTING = "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n LIMIT ?2)"


def fill(config: Path, days: int) -> None:
    """With three events a day."""
    with open_fleet(read_config(config)) as fleet, rig.only(fleet).journal.changing() as status:
        first, number = time.time() - days * DAY, days * DAY // 10
        fleet.database.change(
            f"""{COUNTING} INSERT INTO scores (machine, stored, time, start, score, level, state, note)
            SELECT 1, CAST(?1 + 10 * i AS INTEGER), ?1 + 10 * i, 0, random() / 1e19, -30.1, 'normal', '' FROM n""",
            *(first, number),
        )
        fleet.database.change(
            """INSERT INTO hours SELECT 1, CAST(time / 3600 AS INTEGER) * 3600, max(stored), count(*), sum(score),
            min(score), max(score), 0, 0 FROM scores GROUP BY 2"""
        )
        fleet.database.change(
            f"""{COUNTING} INSERT INTO events (machine, stored, topic, kind, began, ended, text)
            SELECT 1, ?1 + 28800 * i, 'stop', 'stopped', ?1 + 28800 * i, ?1 + 28800 * i + 600, 'Quiet.' FROM n""",
            *(first, 3 * days),
        )
        status.time = status.heard_at = time.time()
        status.segments_scored = number


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        trained(Machine("pump"), 20).save(folder / "pump.offkey")
        (folder / "incoming").mkdir()
        fill(
            config := write_config(folder, [{"name": "pump", "model": "pump.offkey", "source": "incoming"}]),
            arguments.days,
        )
        size = (folder / "history" / "history.sqlite").stat().st_size
        with chromium() as browser, rig.monitor_process(config) as (_, client, _):
            stored = client.get("/api/machines/pump").json()["segments_scored"]
            print(f"{stored:,} scores in {size / 1e6:.0f} MB. Seconds until the page has loaded, in a new browser tab:")
            for span in SPANS:
                waits, served = [], []
                for _ in range(arguments.repeats):
                    page = browser.new_page()
                    page.goto(f"{client.base_url}/machines/pump?span={span}")
                    timing = page.evaluate("performance.getEntriesByType('navigation')[0].toJSON()")
                    assert page.locator("#trend path.line").first.get_attribute("d")
                    waits.append(timing["domComplete"] / 1000)
                    served.append((timing["responseEnd"] - timing["requestStart"]) / 1000)
                    page.close()
                wait, serving = statistics.median(waits), statistics.median(served)
                print(f"  {span:5}  median {wait:.2f} ({serving:.2f} in the server), longest {max(waits):.2f}")


if __name__ == "__main__":
    main()
