"""The running monitor: every machine's watch and source, the outputs, and the chores that keep them in order."""

import hashlib
import logging
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

from offkey.model.summary import count
from offkey.monitor.actions.handling import unshelve
from offkey.monitor.config import Config, Machine
from offkey.monitor.describing import draw_card
from offkey.monitor.history import clips, events, limits
from offkey.monitor.history.database import FILE_NAME, Database, exclusive_use
from offkey.monitor.history.outbox import Notice, Outbox
from offkey.monitor.outputs.courier import Courier
from offkey.monitor.outputs.mqtt import Broker
from offkey.monitor.outputs.output import Output
from offkey.monitor.outputs.people import people
from offkey.monitor.overview import Overview, overview
from offkey.monitor.sources.folder import Folder
from offkey.monitor.sources.stream import Feed, Stream, time_to_connect
from offkey.monitor.status import WORST_FIRST
from offkey.monitor.versions import Versions, load_with_checksum
from offkey.monitor.watch import Watch
from offkey.monitor.workers import Workers
from offkey.parallel import single_threaded_blas

OVERLOAD_SECONDS = 120  # overload is reported for this long, and a folder may be behind for as long

_STAGGER = 0.05  # seconds between opening streams, so that their segments do not all end at once

log = logging.getLogger("offkey.monitor")


@contextmanager
def open_fleet(config: Config) -> Iterator["Fleet"]:
    """Nothing is heard until `start`."""
    loader = cache(load_with_checksum)  # machines may share a model
    versions = [Versions(each, config.data_dir / "models", loader) for each in config.machines]
    outputs: list[Output] = [*people(config.notify)]
    if config.mqtt:
        identity = hashlib.sha256(ascii((socket.gethostname(), config.data_dir.resolve())).encode()).hexdigest()
        outputs.append(Broker(config.mqtt, f"offkey{identity[:16]}"))
    with ExitStack() as stack:
        stack.enter_context(exclusive_use(config.data_dir))
        stack.enter_context(single_threaded_blas())
        database = Database(config.data_dir / FILE_NAME)
        stack.callback(database.close)
        if not config.history.store_audio:
            clips.keep_in_memory(database)
        fleet = Fleet(config, database, versions, outputs)
        stack.callback(fleet.stop)
        yield fleet


class Fleet:
    def __init__(self, config: Config, database: Database, versions: list[Versions], outputs: list[Output]) -> None:
        self.config, self.database, self.workers = config, database, Workers()
        self.outbox = Outbox(database, outputs)
        self.couriers = [Courier(each, self.outbox) for each in outputs]
        self._broker = next((each for each in outputs if isinstance(each, Broker)), None)
        self.watches: dict[str, Watch] = {}
        self.folders: dict[str, Folder] = {}
        self.feeds: dict[str, Feed] = {}
        for settings, own in zip(config.machines, versions, strict=True):
            self._add(settings, own)
        self._fits = True
        self._announced: dict[str, str] = {}

    def _add(self, settings: Machine, versions: Versions) -> None:
        model = versions.load(versions.latest(self.database))
        watch = Watch(settings, self.config, self.database, self.outbox, versions, model)
        if isinstance(settings.source, Path):
            self.folders[watch.name] = Folder(watch, self.workers, self.folders)
        else:
            self.feeds[watch.name] = Feed(watch, self.workers)
        self.watches[watch.name] = watch

    def start(self) -> None:
        repeat = self.workers.repeat
        if stranded := self.outbox.stranded():
            log.warning("Outputs that are no longer configured leave %s unsent.", count(stranded, "notice"))
        for name, folder in self.folders.items():
            folder.watch.source.allow_start(folder.longest_start)
            repeat(f"watching {name}", folder.poll)
        sharing: dict[str, list[Feed]] = {}
        for name, feed in self.feeds.items():
            feed.watch.source.allow_start(_STAGGER * len(self.feeds) + time_to_connect(feed.watch))
            repeat(f"scoring {name}", feed.pass_on)
            sharing.setdefault(str(feed.watch.settings.source), []).append(feed)
        for number, (address, feeds) in enumerate(sharing.items()):
            stream = Stream(address, feeds, self.workers)
            repeat(f"listening to {feeds[0].watch.name}", stream.listen, after=_STAGGER * number)
        for courier in self.couriers:
            repeat(f"sending to {courier.output.name}", courier.deliver)
        if self._broker:
            self._broker.start()
            repeat("publishing states", self._publish_states)
        repeat("keeping time", self._keep_time)
        repeat("finishing learning", self._finish_learning)
        repeat("drawing events", self._draw_events)
        repeat("limiting the history", self._limit_history)
        repeat("checking health", self._announce_troubles)

    def stop(self) -> None:
        self.workers.stop()
        if self._broker:
            self._broker.stop()

    def overview(self, name: str) -> Overview:
        feed = self.feeds.get(name)
        return overview(self.watches[name], (feed or self.folders[name]).waiting, feed.unrecorded_drops if feed else 0)

    def overviews(self) -> list[Overview]:
        """The worst first."""
        return sorted(map(self.overview, self.watches), key=lambda each: (WORST_FIRST.index(each.worst), each.name))

    def troubles(self) -> dict[str, str]:
        """What keeps the monitor itself from its job, by kind. A dead source is its machine's state instead."""
        now, found = time.monotonic(), {}
        dropping = [
            name
            for name, feed in self.feeds.items()
            if feed.last_overload and now - feed.last_overload < OVERLOAD_SECONDS
        ]
        behind = [name for name, folder in self.folders.items() if folder.seconds_behind > OVERLOAD_SECONDS]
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
        assert self._broker
        changing = {"segments_waiting"}
        self._broker.retain({name: self.overview(name).model_dump_json(exclude=changing) for name in self.watches})
        return 0.5

    def _keep_time(self) -> float:
        for watch in self.watches.values():
            watch.check_source()
        for number in events.past_their_shelf(self.database):
            if (event := events.get(self.database, number)) and event.machine in self.watches:
                unshelve(self.watches[event.machine], number)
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
            if name in self.watches and not self.workers.stopping.is_set():
                draw_card(self.database, self.watches[name].models.judge, number, audio=self.config.history.store_audio)
        return 0.5

    def _limit_history(self) -> float:
        self._fits = limits.enforce(self.database, self.config.history)
        if expired := self.outbox.give_up_on_old():
            log.error("Gave up on %s that could not be delivered for a week.", count(expired, "notice"))
        return 15.0
