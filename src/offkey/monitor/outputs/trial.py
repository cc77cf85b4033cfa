"""A test alarm, sent straight to each output. It needs no history, so a monitor may be running meanwhile."""

from collections.abc import Iterator
from contextlib import ExitStack

from offkey.errors import UsageError
from offkey.monitor.address import address_for_links
from offkey.monitor.config import Config
from offkey.monitor.history.outbox import Notice
from offkey.monitor.outputs.mqtt import Broker
from offkey.monitor.outputs.output import Output, Undelivered
from offkey.monitor.outputs.people import people

NO_OUTPUTS = "there is nowhere to send it: add an [mqtt] or a [[notify]] section"


def send_test_alarm(config: Config) -> Iterator[tuple[str, str]]:
    """Each output's name, and its problem or nothing."""
    outputs: list[Output] = [*people(config.notify)]
    with ExitStack() as stack:
        if config.mqtt:
            outputs.append(broker := Broker(config.mqtt))
            broker.start()
            stack.callback(broker.stop)
            broker.wait_until_connected(8)
        if not outputs:
            raise UsageError(NO_OUTPUTS)
        for output in outputs:
            try:
                output.send(Notice.test().linked_to(address_for_links(config.web, config.web.port)))
                yield output.name, ""
            except Undelivered as error:
                yield output.name, str(error)
