"""The running monitor: every machine's watch and source, the outputs, and the chores that keep them in order."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from offkey.monitor.actions.handling import unshelve
from offkey.monitor.config import Config
from offkey.monitor.describing import draw_card
from offkey.monitor.history import clips, events, limits
from offkey.monitor.history.database import FILE_NAME, Database, exclusive_use
from offkey.monitor.history.outbox import Notice, Outbox
from offkey.monitor.outputs.courier import Courier
from offkey.monitor.outputs.delivery import Delivery, outputs_of
from offkey.monitor.outputs.output import Output
from offkey.monitor.overview import Overview, overview
from offkey.monitor.plant.plant import Plant
from offkey.monitor.plant.readings import Snapshot, snapshot
from offkey.monitor.roster import Roster
from offkey.monitor.scratch import clear_scratch
from offkey.monitor.sources.inputs import Inputs
from offkey.monitor.status import WORST_FIRST
from offkey.monitor.versions import Versions, light_loader
from offkey.monitor.watch import Watch
from offkey.monitor.workers import Workers
from offkey.parallel import single_threaded_blas
from offkey.text import count

OVERLOAD_SECONDS = 120  # overload is reported for this long, and a folder may be behind for as long

log = logging.getLogger("offkey.monitor")


@contextmanager
def open_fleet(config: Config) -> Iterator["Fleet"]:
    """With the machines that were changed while it last ran. Nothing is heard until `start`."""
    roster = Roster.read(config)
    outputs = outputs_of(config)
    with ExitStack() as stack:
        stack.enter_context(exclusive_use(config.data_dir))
        stack.enter_context(single_threaded_blas())
        clear_scratch(config.data_dir)
        versions = _versions_for(roster)
        database = Database(config.data_dir / FILE_NAME)
        stack.callback(database.close)
        if not config.history.store_audio:
            clips.keep_in_memory(database)
        roster.save()
        fleet = Fleet(roster, database, versions, outputs)
        del versions  # or the models of machines that are removed would stay in memory
        stack.callback(fleet.stop)
        yield fleet


def _versions_for(roster: Roster) -> list[Versions]:
    data_dir = roster.config.data_dir
    loader, versions = light_loader(data_dir), []
    for settings in roster.config.machines:
        with roster.naming_edits(settings.name):
            versions.append(Versions(settings, data_dir / "models", loader))
    return versions


class Fleet:
    def __init__(self, roster: Roster, database: Database, versions: list[Versions], outputs: list[Output]) -> None:
        self.roster, self.database, self.workers = roster, database, Workers()
        self.changing = threading.Lock()  # for whoever changes the roster, the watches or the outputs
        self.outbox = Outbox(database, outputs)
        self._delivery = Delivery(outputs, self.outbox)
        self.inputs, self.plant = Inputs(self.workers), Plant(self.config)
        self.folders, self.feeds = self.inputs.folders, self.inputs.feeds
        self.watches: dict[str, Watch] = {}  # replaced as a whole, so that other threads may loop over it
        for settings, own in zip(self.config.machines, versions, strict=True):
            self.put(Watch(settings, self.config, database, self.outbox, own, own.load(own.file_in_use(database))))
        self._fits, self._started = True, False
        self._announced: dict[str, str] = {}

    @property
    def config(self) -> Config:
        return self.roster.config

    @property
    def couriers(self) -> list[Courier]:
        return self._delivery.couriers

    def put(self, watch: Watch) -> None:
        """In the place of any with its name."""
        self.inputs.put(watch)
        self.watches = self.watches | {watch.name: watch}

    def remove(self, name: str) -> None:
        self.watches = {other: watch for other, watch in self.watches.items() if other != name}
        self.inputs.remove(name)

    def send_to(self, outputs: list[Output]) -> None:
        """In the place of the outputs so far."""
        self._delivery.finish()
        self._delivery.stop()
        self.outbox.use(outputs)
        self._delivery = Delivery(outputs, self.outbox)
        if self._started:
            self._start_delivery()

    def _start_delivery(self) -> None:
        if stranded := self.outbox.stranded():
            log.warning("Outputs that are no longer configured leave %s unsent.", count(stranded, "notice"))
        self._delivery.start(self.workers)

    def start(self) -> None:
        repeat = self.workers.repeat
        self.plant.start(self._snapshot())
        repeat("speaking to the plant", self._speak_to_plant)
        with self.changing:
            self._started = True
            self.inputs.start()
            self._start_delivery()
        repeat("publishing states", self._publish_states)
        repeat("keeping time", self._keep_time)
        repeat("finishing learning", self._finish_learning)
        repeat("drawing events", self._draw_events)
        repeat("limiting the history", self._limit_history)
        repeat("checking health", self._announce_troubles)

    def stop(self) -> None:
        self.workers.stop()
        self.plant.stop()
        self._delivery.stop()

    def overview(self, name: str) -> Overview:
        return self.overview_of(self.watches[name])

    def overview_of(self, watch: Watch) -> Overview:
        feed = self.feeds.get(watch.name)
        source = feed or self.folders.get(watch.name)
        return overview(watch, source.waiting if source else 0, feed.unrecorded_drops if feed else 0)

    def overviews(self) -> list[Overview]:
        """The worst first."""
        found = map(self.overview_of, self.watches.values())
        return sorted(found, key=lambda each: (WORST_FIRST.index(each.worst), each.name))

    def troubles(self) -> dict[str, str]:
        """What keeps the monitor itself from its job, by kind. A dead source is its machine's state instead."""
        now, found = time.monotonic(), {}
        dropping = [
            name
            for name, feed in self.feeds.copy().items()
            if feed.last_overload and now - feed.last_overload < OVERLOAD_SECONDS
        ]
        behind = [name for name, folder in self.folders.copy().items() if folder.seconds_behind > OVERLOAD_SECONDS]
        if dropping:
            found["overload"] = (
                f"Scoring cannot keep up: live sound of {count(len(dropping), 'machine')} is late or lost."
            )
        if behind:
            found["backlog"] = f"Scoring is behind: the files of {count(len(behind), 'machine')} are waiting."
        if self.database.problem:
            found["history"] = f"Nothing can be stored, so no alarm can be raised: {self.database.problem}."
        elif failures := list(self.workers.failures.items()):
            found["failure"] = "A failure in {}: {}.".format(*failures[0])
        if not self._fits:
            found["size"] = "The history needs more than max_size, even without all that can be spared."
        for courier in self.couriers:
            if problem := courier.problem:
                found[f"output {courier.output.key}"] = problem
        return found

    def _announce_troubles(self) -> float:
        troubles = {kind: text for kind, text in self.troubles().items() if not kind.startswith("output")}
        for kind in troubles.keys() ^ self._announced.keys():
            if kind in troubles:
                notice = Notice(kind="monitor", title=f"offkey monitor: {kind} problem", text=troubles[kind])
            else:
                title = f"offkey monitor: {kind} problem, ended"
                notice = Notice(kind="monitor", change="ended", title=title, text=self._announced[kind])
            log.warning("%s", notice.text if kind in troubles else notice.title)
            for courier in self.couriers:
                courier.post_unstored(notice)
        self._announced = troubles
        return 30.0 if troubles else 1.0  # so that one which comes and goes does not flood anyone

    def _publish_states(self) -> float:
        if broker := self._delivery.broker:
            changing: Any = {"segments_waiting": True, "signals": {"__all__": {"value"}}}
            broker.retain({each.name: each.model_dump_json(exclude=changing) for each in self.overviews()})
        return 0.5

    def _speak_to_plant(self) -> float:
        self.plant.read(signal for watch in self.watches.values() for signal in watch.signals)
        if self.plant.servers:
            self.plant.show(self._snapshot())
        return 0.5

    def _snapshot(self) -> Snapshot:
        overviews = {watch.id: self.overview_of(watch) for watch in self.watches.values()}
        return snapshot(self.database, overviews, self.troubles())

    def _keep_time(self) -> float:
        for watch in self.watches.values():
            watch.check_source()
        for number in events.past_their_shelf(self.database):
            if (event := events.get(self.database, number)) and (own := self.watches.get(event.machine)):
                unshelve(own, number)
        return 0.5

    def _finish_learning(self) -> float:
        """For a machine that had heard enough while another was being trained, or just before a restart."""
        for watch in self.watches.values():
            if watch.status.learning:
                with watch.lock:
                    watch.learner.review()
        return 2.0

    def _draw_events(self) -> float:
        for number, name in events.undrawn(self.database):
            if (watch := self.watches.get(name)) and not self.workers.stopping.is_set():
                draw_card(self.database, watch.models.judge, number, audio=self.config.history.store_audio)
        return 0.5

    def _limit_history(self) -> float:
        self._fits = limits.enforce(self.database, self.config.history)
        if expired := self.outbox.give_up_on_old():
            log.error("Gave up on %s that could not be delivered for a week.", count(expired, "notice"))
        return 15.0
