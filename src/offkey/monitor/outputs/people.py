"""E-mail, chat and other services through Apprise, and plain webhooks."""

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
from offkey.monitor.outputs import webhook
from offkey.monitor.outputs.output import Undelivered

_ANSWER_SECONDS = 30
_LATE = timedelta(minutes=1)
# What people did themselves, they know.
_NEWS = ("began", "escalated", "worsened", "ended", "reopened", "unshelved", "undone")
_URGENCY = {"alarm": NotifyType.FAILURE, "stopped": NotifyType.INFO, "test": NotifyType.INFO}
_PASSWORD = re.compile(r"^([^/]*//[^/:@]*):[^/]*(?=@)|([?&]pass(?:word)?=)[^&]*")


class People:
    """One address each, so that a failure of one never sends a notice twice to another."""

    problem = ""

    def __init__(self, settings: Notify, number: int, key: str) -> None:
        self.key, self.address = key, _address(settings.url)
        # Not by its host: many services have a secret in that place.
        self.name = settings.name or f"notify {number} ({scheme(settings.url) or 'no scheme'})"
        self._settings = settings
        logging.getLogger("apprise").disabled = True  # its messages quote addresses
        self._apprise = apprise.Apprise(asset=apprise.AppriseAsset(app_id="offkey", app_desc="offkey monitor"))
        section = f"[[notify]] number {number}"
        # Apprise knows some services by their own https:// addresses. Any other is a plain webhook.
        self._is_webhook = not self._apprise.add(settings.url)
        if self._is_webhook and scheme(settings.url) not in webhook.SCHEMES:
            raise UsageError(f"url in {section} is not an address that Apprise accepts")
        if settings.ca_file and not (self._is_webhook and scheme(settings.url) == "https"):
            raise UsageError(f"ca_file in {section} is only for a plain https:// webhook")
        if self._is_webhook:
            webhook.check(settings.url, settings.ca_file, section)
        if sum(map(len, self._apprise)) > 1:
            raise UsageError(f"url in {section} has several recipients: give each its own [[notify]]")
        for service in self._apprise:  # a slow service that timed out would get the same notice again and again
            service.socket_read_timeout = max(service.socket_read_timeout, _ANSWER_SECONDS)

    def wants(self, notice: Notice) -> bool:
        return notice.change in _NEWS and (notice.kind in self._settings.events or notice.kind not in KINDS)

    def send(self, notice: Notice) -> None:
        message = _message(notice)
        urgency = NotifyType.SUCCESS if notice.change == "ended" else _URGENCY.get(notice.kind, NotifyType.WARNING)
        if self._is_webhook:
            payload = notice.model_dump(mode="json") | {"message": message, "type": urgency}
            webhook.post(self._settings.url, payload, self._settings.ca_file, _ANSWER_SECONDS)
        # As TEXT, Apprise escapes it for the services that take HTML.
        elif not self._apprise.notify(message, notice.title, urgency, body_format=NotifyFormat.TEXT):
            raise Undelivered("it cannot be reached, or refused the notice")


def _message(notice: Notice) -> str:
    lines = [
        f"It was: {notice.text}" if notice.change == "ended" else notice.text,
        f"Since {_local(notice.event.began if notice.event else notice.time)}.",
    ]
    if datetime.now(UTC) - notice.time > _LATE:
        lines.append(f"This notice was held up: it dates from {_local(notice.time)}.")
    if notice.url:
        lines.append(notice.url)
    return "\n".join(lines)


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
