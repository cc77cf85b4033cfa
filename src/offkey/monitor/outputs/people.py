"""E-mail, chat and webhooks, through Apprise."""

import logging

import apprise
from apprise import NotifyFormat, NotifyType

from offkey.audio.streams import scheme
from offkey.errors import UsageError
from offkey.monitor.config import KINDS, Notify
from offkey.monitor.history.outbox import Notice
from offkey.monitor.outputs.courier import Undelivered

_ANSWER_SECONDS = 30
_NEWS = ("began", "escalated", "ended", "unshelved", "undone")  # what people did themselves, they know
_URGENCY = {"alarm": NotifyType.FAILURE, "stopped": NotifyType.INFO, "test": NotifyType.INFO}


class People:
    """One address each, so that a failure of one never sends a notice twice to another."""

    longest_pause = 120.0

    def __init__(self, settings: Notify, number: int) -> None:
        # By its place and not its address, so that waiting notices still go out after a password is corrected.
        self.key = f"notify {number}"
        self.name = f"{self.key} ({scheme(settings.url) or 'no scheme'})"  # many services have a key in place of a host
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
        began = notice.event.began if notice.event else notice.time
        lines = [
            f"It was: {notice.text}" if ended else notice.text,
            f"Since {began.astimezone():%Y-%m-%d %H:%M:%S %Z}.",  # a notice may have waited for days
            notice.url,
        ]
        urgency = NotifyType.SUCCESS if ended else _URGENCY.get(notice.kind, NotifyType.WARNING)
        # As TEXT, Apprise escapes it for the services that take HTML.
        body = "\n".join(filter(None, lines))
        if not self._apprise.notify(body, notice.title, urgency, body_format=NotifyFormat.TEXT):
            raise Undelivered("it cannot be reached, or refused the notice")
