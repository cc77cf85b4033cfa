"""The configured outputs, and the jobs that deliver to them."""

import hashlib
import socket

from offkey.monitor.config import Config
from offkey.monitor.history.outbox import Outbox
from offkey.monitor.outputs.courier import Courier
from offkey.monitor.outputs.mqtt import Broker
from offkey.monitor.outputs.output import Output
from offkey.monitor.outputs.people import people
from offkey.monitor.workers import Job, Workers

_LAST_ROUND = 10.0  # seconds for a notice that is on its way, which the next courier would send again


def outputs_of(config: Config) -> list[Output]:
    outputs: list[Output] = [*people(config.notify)]
    if config.mqtt:
        identity = hashlib.sha256(ascii((socket.gethostname(), config.data_dir.resolve())).encode()).hexdigest()
        outputs.append(Broker(config.mqtt, f"offkey{identity[:16]}"))
    return outputs


class Delivery:
    def __init__(self, outputs: list[Output], outbox: Outbox) -> None:
        self.couriers = [Courier(each, outbox) for each in outputs]
        self.broker = next((each for each in outputs if isinstance(each, Broker)), None)
        self._jobs: list[Job] = []

    def start(self, workers: Workers) -> None:
        self._jobs = [workers.repeat(f"sending to {each.output.name}", each.deliver) for each in self.couriers]
        if self.broker:
            self.broker.start()

    def finish(self) -> None:
        """Let each courier end its round."""
        for job in self._jobs:
            job.stop()
        for job in self._jobs:
            job.join(_LAST_ROUND)

    def stop(self) -> None:
        if self.broker:
            self.broker.stop()
