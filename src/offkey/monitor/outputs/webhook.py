"""A plain webhook: each notice is posted as JSON to an address, exactly as that was given."""

import ssl
from http import HTTPStatus
from pathlib import Path
from typing import Any

import requests

from offkey.errors import UsageError
from offkey.monitor.outputs.output import UNTRUSTED, Undelivered

SCHEMES = ("http", "https")


def check(url: str, ca_file: Path | None, section: str) -> None:
    try:
        requests.Request("POST", url).prepare()
    except ValueError:
        raise UsageError(f"url in {section} is not a web address") from None
    try:
        if ca_file:
            ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise UsageError(f"cannot use {ca_file} as ca_file: {error.strerror}") from error


def post(url: str, payload: dict[str, Any], ca_file: Path | None, timeout: float) -> None:
    """The causes quote nothing of the address or the answer, since either can hold a secret."""
    trusted = str(ca_file) if ca_file else True
    try:
        # After most redirections a client sends GET without the notice, and the answer to that would count as success.
        answer = requests.post(url, json=payload, timeout=timeout, verify=trusted, allow_redirects=False, stream=True)
    except requests.exceptions.SSLError as error:
        raise Undelivered(UNTRUSTED if "CERTIFICATE_VERIFY" in str(error) else "TLS could not be set up") from None
    except requests.Timeout:
        raise Undelivered("it did not answer in time") from None
    except requests.RequestException:
        raise Undelivered("it cannot be reached") from None
    answer.close()  # its body may be of any length
    if answer.is_redirect:
        raise Undelivered("it redirects to another address: give that one")
    if not HTTPStatus.OK <= answer.status_code < HTTPStatus.MULTIPLE_CHOICES:
        raise Undelivered(f"it answered with status {answer.status_code}")
