"""Reading coils and registers. Nothing is ever written."""

import struct
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, closing

from pymodbus.client import AsyncModbusTcpClient
from pymodbus.exceptions import ConnectionException, ModbusIOException
from pymodbus.pdu import PDUexception

from offkey.monitor.plant.addresses import Device, ModbusOptions
from offkey.monitor.plant.readers import TIMEOUT, Lost, Poll
from offkey.monitor.plant.signals import Signal

_FORMATS = {"uint16": ">H", "int16": ">h", "uint32": ">I", "int32": ">i", "float32": ">f"}
_EXCEPTIONS = {
    1: "the device has no such table",
    2: "the device has no such address. Addresses count from 0, so a manual's 40001 is holding/0",
    4: "the device has failed",
    6: "the device is busy",
    10: "the gateway has no path to this unit",
    11: "this unit does not answer",
}


@asynccontextmanager
async def connect(device: Device) -> AsyncIterator[Poll]:
    client = AsyncModbusTcpClient(device.host, port=device.port, timeout=TIMEOUT, retries=0, reconnect_delay=0)

    async def poll(signals: Sequence[Signal]) -> None:
        for signal in signals:
            try:
                await _read(client, signal)
            except ConnectionException:
                raise Lost("the connection was lost") from None
            except ModbusIOException:
                raise Lost(f"unit {device.unit} does not answer") from None

    with closing(client):
        if not await client.connect():
            raise Lost("cannot connect")
        yield poll


async def _read(client: AsyncModbusTcpClient, signal: Signal) -> None:
    address, options = signal.address, signal.address.options
    assert isinstance(options, ModbusOptions)
    read = {
        "coil": client.read_coils,
        "discrete": client.read_discrete_inputs,
        "holding": client.read_holding_registers,
        "input": client.read_input_registers,
    }[address.item]
    count = struct.calcsize(_FORMATS[options.type]) // 2
    answer = await read(address.number, count=count, device_id=options.unit)
    if isinstance(answer, PDUexception):
        code = answer.exception_code
        signal.lose(f"{_EXCEPTIONS.get(code, 'the device refuses')} (exception {code})")
        return
    value = answer.bits[0] if address.item in ("coil", "discrete") else _number(answer.registers, options)
    signal.report(value, stamp=value)


def _number(registers: Sequence[int], options: ModbusOptions) -> float:
    """Modbus sends a register's high byte first, and leaves the order of two registers to each maker."""
    words = [each.to_bytes(2, "little" if options.order in ("badc", "dcba") else "big") for each in registers]
    if options.order in ("cdab", "dcba"):
        words.reverse()
    (number,) = struct.unpack(_FORMATS[options.type], b"".join(words))
    return number if options.bit is None else number >> options.bit & 1
