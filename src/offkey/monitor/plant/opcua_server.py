"""Serving each machine as an OPC UA object. Clients can browse, read and subscribe, and change nothing."""

import hmac
from collections.abc import Mapping
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

from asyncua import Server, ua
from asyncua.common.utils import ServiceError
from asyncua.crypto.permission_rules import User, UserRole
from asyncua.server.internal_server import InternalServer
from asyncua.server.user_managers import UserManager

from offkey.errors import OffkeyError
from offkey.monitor.config import OpcUa
from offkey.monitor.plant import nodes
from offkey.monitor.plant.addresses import host_and_port
from offkey.monitor.plant.certificates import Identity
from offkey.monitor.plant.readings import Quality, Reading, Snapshot

_ENCRYPTING = [
    ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt,
    ua.SecurityPolicyType.Aes128Sha256RsaOaep_SignAndEncrypt,
    ua.SecurityPolicyType.Aes256Sha256RsaPss_SignAndEncrypt,
]
_GOOD = ua.StatusCodes.Good
_STATUS: dict[Quality, int] = {
    "good": _GOOD,
    "no_data": ua.StatusCodes.BadNoCommunication,
    "sensor_fault": ua.StatusCodes.BadSensorFailure,
    "paused": ua.StatusCodes.BadOutOfService,
    "monitor_fault": ua.StatusCodes.BadInternalError,
}


class _Users(UserManager):
    def __init__(self, settings: OpcUa) -> None:
        self._settings = settings

    def get_user(
        self, iserver: InternalServer, username: str | None = None, password: str | None = None, certificate: Any = None
    ) -> User | None:
        settings = self._settings
        # A channel without encryption can always be opened, to ask for the endpoints. It has no client's certificate.
        if settings.needs_encryption and not certificate:
            return None
        if username is None:
            return User(UserRole.User) if settings.takes_anonymous else None
        given, expected = ascii((username, password)), ascii((settings.user, settings.password))
        return User(UserRole.User, username) if hmac.compare_digest(given, expected) else None


class _WithoutRegistry(InternalServer):
    def register_server(self, server: Any, conf: Any = None) -> None:
        """Or anyone, even without a session, could have it list servers of their own."""
        raise ServiceError(ua.StatusCodes.BadServiceUnsupported)


class OpcUaServer:
    def __init__(self, settings: OpcUa, folder: Path) -> None:
        """`folder` holds its certificate."""
        self.host, self.port = settings.host, settings.port
        self._settings, self._folder = settings, folder
        self._shown: dict[str, dict[str, tuple[Any, int]]] = {}  # each object's variables, with their status
        self._heartbeat = 0

    async def start(self, snapshot: Snapshot) -> None:
        settings, identity = self._settings, Identity.in_folder(self._folder, self.host)
        self._server = server = Server(_WithoutRegistry(_Users(settings)))
        server.name, server.product_uri, server.application_type = "offkey", "urn:offkey", ua.ApplicationType.Server
        await server.init()
        await server.set_application_uri(identity.uri)
        await server.set_build_info("urn:offkey", "offkey", "offkey", metadata.version("offkey"), "", datetime.now(UTC))
        await server.register_namespace(nodes.NAMESPACE)
        try:
            await server.load_certificate(identity.certificate)
            await server.load_private_key(identity.key)
        except (ValueError, TypeError):
            raise OffkeyError(f"{identity.key} is no private key in PEM form, without a password") from None
        server.set_security_policy(_ENCRYPTING + [ua.SecurityPolicyType.NoSecurity] * (not settings.needs_encryption))
        tokens = {ua.AnonymousIdentityToken: settings.takes_anonymous, ua.UserNameIdentityToken: settings.user}
        server.set_identity_tokens([token for token, taken in tokens.items() if taken])
        server.set_endpoint(f"opc.tcp://{host_and_port(self.host, self.port)}")
        await self._add(nodes.MONITOR, "offkey monitor", nodes.OF_MONITOR)
        await self.show(snapshot)
        await server.start()

    async def stop(self) -> None:
        await self._server.stop()

    async def show(self, snapshot: Snapshot) -> None:
        for gone in self._shown.keys() - {nodes.MONITOR, *(each.name for each in snapshot.machines)}:
            await self._remove(gone)
        for reading in snapshot.machines:
            if reading.name not in self._shown:
                await self._add(reading.name, reading.name, nodes.OF_MACHINE)
            await self._write(reading.name, nodes.OF_MACHINE, _variables(reading))
        self._heartbeat = (self._heartbeat + 1) % 2**32
        own = {"heartbeat": (self._heartbeat, _GOOD), "trouble": (snapshot.trouble, _GOOD)}
        await self._write(nodes.MONITOR, nodes.OF_MONITOR, own)

    async def _add(self, name: str, shown_as: str, variables: Mapping[str, tuple[str, str]]) -> None:
        parent = await self._server.nodes.objects.add_object(_id(nodes.object_id(name)), _browse_name(shown_as))
        for variable, (kind, meaning) in variables.items():
            empty = ua.Variant(ua.get_default_value(ua.VariantType[kind]), ua.VariantType[kind])
            node = await parent.add_variable(_id(nodes.variable_id(name, variable)), _browse_name(variable), empty)
            await node.write_attribute(ua.AttributeIds.Description, ua.DataValue(ua.Variant(ua.LocalizedText(meaning))))
        self._shown[name] = {}

    async def _remove(self, name: str) -> None:
        """Only its folder refers to it. asyncua would search every node of the server for each of these."""
        parent = _id(nodes.object_id(name))
        await self._server.nodes.objects.delete_reference(parent, ua.ObjectIds.Organizes)
        ids = [parent, *(_id(nodes.variable_id(name, each)) for each in nodes.OF_MACHINE)]
        items = [ua.DeleteNodesItem(each, DeleteTargetReferences=False) for each in ids]
        await self._server.iserver.isession.delete_nodes(ua.DeleteNodesParameters(items))
        del self._shown[name]

    async def _write(self, name: str, kinds: Mapping[str, tuple[str, str]], values: dict[str, tuple[Any, int]]) -> None:
        now, before = datetime.now(UTC), self._shown[name]
        for variable, (value, status) in values.items():
            if before.get(variable) != (value, status):
                variant = ua.Variant(value, ua.VariantType[kinds[variable][0]]) if status == _GOOD else ua.Variant()
                sample = ua.DataValue(variant, ua.StatusCode(ua.UInt32(status)), now, now)  # type: ignore[arg-type]
                await self._server.write_attribute_value(_id(nodes.variable_id(name, variable)), sample)
        self._shown[name] = values


def _variables(reading: Reading) -> dict[str, tuple[Any, int]]:
    """Without sound, an open alarm is still known to be open. That none is open says nothing of the machine."""
    status = _STATUS[reading.quality]
    of_state = status if reading.quality == "monitor_fault" else _GOOD
    of_alarm = _GOOD if reading.alarm else status

    def measured(value: object) -> tuple[Any, int]:
        return value, ua.StatusCodes.BadOutOfService if value is None and status == _GOOD else status

    return {
        "state": (reading.state, of_state),
        "score": measured(reading.score),
        "level": measured(reading.level),
        "alarm": (reading.alarm, of_alarm),
        "alarm_text": (reading.text if reading.alarm else "", of_alarm),
        "time": measured(reading.time and reading.time.astimezone(UTC)),
        "event": (reading.open[0] if reading.open else "", of_state),
        "event_text": (reading.text, of_state),
    }


def _id(text: str) -> ua.NodeId:
    return ua.NodeId(ua.String(text), ua.Int16(nodes.NAMESPACE_INDEX))


def _browse_name(text: str) -> ua.QualifiedName:
    return ua.QualifiedName(text, nodes.NAMESPACE_INDEX)
