"""E-mail, chat and webhooks, through Apprise."""

import hashlib
import logging
import re
from collections import Counter
from datetime import UTC, datetime, timedelta

import apprise
from apprise import NotifyFormat, NotifyType

from offkey.audio.streams import scheme
from offkey.errors import UsageError
from offkey.monitor.config import KINDS, Notify
from offkey.monitor.history.outbox import Notice
from offkey.monitor.outputs.output import Undelivered

_ANSWER_SECONDS = 30
_LATE = timedelta(minutes=1)
_NEWS = ("began", "escalated", "worsened", "ended", "unshelved", "undone")  # what people did themselves, they know
_URGENCY = {"alarm": NotifyType.FAILURE, "stopped": NotifyType.INFO, "test": NotifyType.INFO}
_PASSWORD = re.compile(r"^([^/]*//[^/:@]*):[^/]*(?=@)|([?&]pass(?:word)?=)[^&]*")


class People:
    """One address each, so that a failure of one never sends a notice twice to another."""

    problem = ""

    def __init__(self, settings: Notify, number: int, key: str) -> None:
        self.key, self.address = key, _address(settings.url)
        # Not by its host: many services have a secret in that place.
        self.name = settings.name or f"notify {number} ({scheme(settings.url) or 'no scheme'})"
        self._kinds = settings.events
        logging.getLogger("apprise").disabled = True  # its messages quote addresses
        self._apprise = apprise.Apprise(asset=apprise.AppriseAsset(app_id="offkey", app_desc="offkey monitor"))
        if not self._apprise.add(settings.url):
            raise UsageError(f"url in [[notify]] number {number} is not an address that Apprise accepts")
        if sum(map(len, self._apprise)) > 1:
            raise UsageError(f"url in [[notify]] number {number} has several recipients: give each its own [[notify]]")
        for service in self._apprise:  # a slow service that timed out would get the same notice again and again
            service.socket_read_timeout = max(service.socket_read_timeout, _ANSWER_SECONDS)

    def wants(self, notice: Notice) -> bool:
        return notice.change in _NEWS and (notice.kind in self._kinds or notice.kind not in KINDS)

    def send(self, notice: Notice) -> None:
        ended = notice.change == "ended"
        lines = [
            f"It was: {notice.text}" if ended else notice.text,
            f"Since {_local(notice.event.began if notice.event else notice.time)}.",
        ]
        if datetime.now(UTC) - notice.time > _LATE:
            lines.append(f"This notice was held up: it dates from {_local(notice.time)}.")
        if notice.url:
            lines.append(notice.url)
        urgency = NotifyType.SUCCESS if ended else _URGENCY.get(notice.kind, NotifyType.WARNING)
        # As TEXT, Apprise escapes it for the services that take HTML.
        if not self._apprise.notify("\n".join(lines), notice.title, urgency, body_format=NotifyFormat.TEXT):
            raise Undelivered("it cannot be reached, or refused the notice")


def people(sections: list[Notify]) -> list[People]:
    """An output for each section. One without a name is known by its address, wherever it stands in the file."""
    outputs: list[People] = []
    uses: Counter[str] = Counter()
    for number, section in enumerate(sections, 1):
        key = section.name or _address(section.url)
        uses[key] += 1
        outputs.append(People(section, number, key if uses[key] == 1 else f"{key}-{uses[key]}"))
    return outputs


def _address(url: str) -> str:
    """A digest that leaves out the password, so that waiting notices still go out after that is corrected."""
    digest = hashlib.sha256(_PASSWORD.sub(r"\1\2", url).encode()).hexdigest()
    return f"{scheme(url)}-{digest[:12]}"


def _local(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S %Z}"
