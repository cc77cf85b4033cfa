"""Reading OPC UA nodes. They are polled, so that each answer also shows that the server is alive."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from asyncua import Client, ua
from asyncua.crypto import security_policies

from offkey.errors import OffkeyError
from offkey.monitor.plant.addresses import Device
from offkey.monitor.plant.certificates import Identity, first_seen
from offkey.monitor.plant.readers import TIMEOUT, Lost, Poll
from offkey.monitor.plant.signals import Signal

_POLICIES = (  # the strongest first. The older ones are deprecated
    security_policies.SecurityPolicyAes256Sha256RsaPss,
    security_policies.SecurityPolicyAes128Sha256RsaOaep,
    security_policies.SecurityPolicyBasic256Sha256,
)
_NODES_IN_A_READ = 50  # small PLCs refuse many more
_SESSION_MS = 30_000  # a PLC has few sessions, and keeps a broken one for this long
_ABOUT_LOGIN = ("BadUserAccessDenied", "BadIdentityTokenInvalid", "BadIdentityTokenRejected")


@asynccontextmanager
async def connect(folder: Path, device: Device) -> AsyncIterator[Poll]:
    """`folder` holds the certificates."""
    client = Client(f"opc.tcp://{device}{device.path}", TIMEOUT, watchdog_intervall=2 * TIMEOUT)
    client.name = client.description = "offkey"
    client.session_timeout = _SESSION_MS
    if device.user:
        client.set_user(device.user)
        client.set_password(device.password)
    encrypted = False
    try:
        encrypted = await _choose_security(client, device, folder)
        await client.connect()
    except (ua.UaError, OSError) as error:
        name = type(error).__name__
        if name in _ABOUT_LOGIN:
            raise Lost(f"it refuses {'this user or password' if device.user else 'anonymous clients'}") from None
        if encrypted:
            raise Lost(f"no secure connection ({name}): have it trust {folder / 'certificate.der'}") from None
        if isinstance(error, ua.UaStatusCodeError):
            raise Lost(f"it refuses the connection ({name})") from None
        raise
    except OffkeyError as error:
        raise Lost(str(error)) from None
    try:
        namespaces = await client.get_namespace_array()
        yield lambda signals: _poll(client, namespaces, signals)
    except ua.UaStatusCodeError as error:
        raise Lost(f"it ended the session ({type(error).__name__})") from None
    finally:
        with suppress(TimeoutError):
            await asyncio.wait_for(client.disconnect(), 1)
        client.disconnect_socket()


async def _choose_security(client: Client, device: Device, folder: Path) -> bool:
    """Give whether it encrypts. Unless the address says, it does where the server insists or a password is sent."""
    endpoints = await client.connect_and_get_server_endpoints()
    is_open = any(each.SecurityMode == ua.MessageSecurityMode.None_ for each in endpoints)
    encrypting = {
        each.SecurityPolicyUri: each for each in endpoints if each.SecurityMode == ua.MessageSecurityMode.SignAndEncrypt
    }
    policy = next((each for each in _POLICIES if each.URI in encrypting), None)
    if device.encryption is False or (device.encryption is None and is_open and not device.user):
        return False
    if policy is None:
        remedy = "; to send the password without, add ?encryption=false" if is_open and device.user else ""
        raise Lost(f"it offers no encryption of a current kind{remedy}")
    offered = encrypting[policy.URI].ServerCertificate
    if (known := first_seen(folder, str(device), offered)).read_bytes() != offered:
        raise Lost(f"its certificate has changed. If that is expected, delete {known}")
    identity = Identity.in_folder(folder)
    client.application_uri = identity.uri
    own_length = 4 + int.from_bytes(offered[2:4])  # those of its issuers may follow
    await client.set_security(policy, identity.certificate, identity.key, server_certificate=offered[:own_length])
    return True


async def _poll(client: Client, namespaces: list[str], signals: Sequence[Signal]) -> None:
    wanted = []
    for signal in signals:
        try:
            wanted.append((signal, client.get_node(_node_id(signal.address.item, namespaces))))
        except (ValueError, ua.UaError):
            signal.lose("the server has no such namespace or node")
    for first in range(0, len(wanted), _NODES_IN_A_READ):
        batch = wanted[first : first + _NODES_IN_A_READ]
        answers = await client.read_attributes([node for _, node in batch])
        for (signal, _), answer in zip(batch, answers, strict=True):
            _report(signal, answer)


def _node_id(text: str, namespaces: list[str]) -> ua.NodeId:
    """A namespace's URI outlasts a restart of the server, where its index may not."""
    if text.startswith("nsu="):
        uri, _, rest = text.removeprefix("nsu=").partition(";")
        text = f"ns={namespaces.index(uri)};{rest}"
    node = ua.NodeId.from_string(text)
    if node.NamespaceIndex >= 2**16 or (isinstance(node.Identifier, int) and node.Identifier >= 2**32):
        raise ValueError("too large to send")
    return node


def _report(signal: Signal, answer: ua.DataValue) -> None:
    """An uncertain value is not used either."""
    status = answer.StatusCode
    if status is not None and not status.is_good():
        unknown = status.value == ua.StatusCodes.BadNodeIdUnknown
        signal.lose(f"{'the server has no such node' if unknown else 'its quality is not good'} ({status.name})")
        return
    value = answer.Value and answer.Value.Value
    value = value.Text if isinstance(value, ua.LocalizedText) else value
    signal.report(value, stamp=(answer.SourceTimestamp, value))
