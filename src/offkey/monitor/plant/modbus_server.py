"""Serving the register map over Modbus TCP. It answers one function only: read input registers."""

import struct

from pymodbus.constants import ExcCodes
from pymodbus.pdu import ModbusPdu, PDUexception
from pymodbus.server import ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

from offkey.monitor.config import Modbus
from offkey.monitor.plant import registers
from offkey.monitor.plant.readings import Snapshot

_READ_INPUT_REGISTERS, _EXCEPTION = 4, 0x80
_UNITS = (registers.UNIT, 0, 255)  # the standard gives 0 and 255 to a server that is reached without a gateway
_LONGEST_SILENCE = 3600  # seconds, after which a client that has vanished gives up its place


class ModbusServer:
    def __init__(self, settings: Modbus) -> None:
        self.host, self.port = settings.host, settings.port
        self._image, self._heartbeat = b"", 0

    async def start(self, snapshot: Snapshot) -> None:
        await self.show(snapshot)
        everything = SimData(0, count=65536, datatype=DataType.REGISTERS, readonly=True)
        self._server = ModbusTcpServer(
            SimDevice(0, everything, action=self._fill),  # device 0 takes the requests for every unit
            address=(self.host, self.port),
            trace_pdu=_by_the_standard,
            max_silence=_LONGEST_SILENCE,
        )
        await self._server.serve_forever(background=True)

    async def stop(self) -> None:
        await self._server.shutdown()

    async def show(self, snapshot: Snapshot) -> None:
        self._heartbeat += 1
        self._image = registers.image(snapshot, self._heartbeat)

    async def _fill(
        self, _function: int, _first: int, address: int, count: int, answer: list[int], _written: object
    ) -> ExcCodes | None:
        if 2 * (address + count) > len(self._image):
            return ExcCodes.ILLEGAL_ADDRESS
        answer[address : address + count] = struct.unpack_from(f">{count}H", self._image, 2 * address)
        return None


def _by_the_standard(sending: bool, message: ModbusPdu) -> ModbusPdu:
    """Put an exception in the place of every other request, and correct the one that pymodbus gives a wrong count."""

    def refusal(code: ExcCodes) -> ModbusPdu:
        return PDUexception(message.dev_id, message.function_code, code, transaction_id=message.transaction_id)

    if sending:
        is_misnamed = (
            isinstance(message, PDUexception)
            and message.function_code == _READ_INPUT_REGISTERS | _EXCEPTION
            and message.exception_code == ExcCodes.ILLEGAL_FUNCTION
        )
        return refusal(ExcCodes.ILLEGAL_VALUE) if is_misnamed else message
    if message.dev_id not in _UNITS:
        return refusal(ExcCodes.GATEWAY_NO_RESPONSE)
    return message if message.function_code == _READ_INPUT_REGISTERS else refusal(ExcCodes.ILLEGAL_FUNCTION)
