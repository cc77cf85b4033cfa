"""The Modbus register map. It is fixed: plants have it in their PLC programs."""

import struct
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from math import nan
from typing import Any

from offkey.monitor.plant.readings import Reading, Snapshot

UNIT = 1
BLOCK = 64  # registers of each machine. The first block is the monitor's own
HIGHEST_NUMBER = 65536 // BLOCK - 1

STATES = {
    **{"healthy": 1, "warning": 2, "alarm": 3, "stopped": 4, "learning": 5},
    **{"disturbed": 6, "sensor_fault": 7, "no_data": 8, "paused": 9},
}
EVENT_BITS = ("alarm", "warning", "mismatch", "sensor_fault", "no_data", "disturbed", "stopped")

_TEXT_BYTES = 96
_FORMATS = {"uint16": ">H", "int16": ">h", "uint32": ">I", "float32": ">f", "text": f"{_TEXT_BYTES}s"}
_NO_NUMBER = -32768
_PATTERN = 1234.5678


@dataclass(frozen=True)
class Register:
    offset: int  # in its block
    name: str
    type: str
    meaning: str
    value: Callable[[Any], Any]

    @property
    def count(self) -> int:
        return struct.calcsize(_FORMATS[self.type]) // 2


def _real(value: float | None) -> float:
    return nan if value is None else max(-1e38, min(value, 1e38))


def _whole(value: float | None, factor: int) -> int:
    return _NO_NUMBER if value is None else round(max(-32767, min(value * factor, 32767)))


def _seconds(reading: Reading) -> int:
    return max(0, min(round(reading.time.timestamp()), 2**32 - 1)) if reading.time else 0


def _event_bits(reading: Reading) -> int:
    return sum(1 << bit for bit, kind in enumerate(EVENT_BITS) if kind in reading.open)


def _text(reading: Reading) -> bytes:
    """Cut between two characters, with room for the zero that ends it."""
    return reading.text.encode(errors="replace")[: _TEXT_BYTES - 1].decode(errors="ignore").encode()


_CODES = ", ".join(f"{code} {state}" for state, code in STATES.items())
_BITS = ", ".join(f"{bit} {kind}" for bit, kind in enumerate(EVENT_BITS))

HEARTBEAT = Register(0, "heartbeat", "uint16", "Counts up twice a second, and goes from 65535 to 0", lambda _: 0)
OF_MONITOR = (
    HEARTBEAT,
    Register(1, "trouble", "uint16", "1 while the monitor has a problem of its own", lambda each: bool(each.trouble)),
    Register(2, "machines", "uint16", "How many there are", lambda each: len(each.machines)),
    Register(3, "alarms", "uint16", "Machines with an open alarm", lambda each: sum(m.alarm for m in each.machines)),
    Register(4, "pattern", "float32", f"Always {_PATTERN}, to check the word order", lambda _: _PATTERN),
)
OF_MACHINE = (
    Register(0, "state", "uint16", f"0 no such machine, {_CODES}", lambda each: STATES[each.state]),
    Register(1, "valid", "uint16", "1 while its sound is heard and usable", lambda each: each.quality == "good"),
    Register(2, "alarm", "uint16", "1 while an alarm is open, also through a stop", lambda each: each.alarm),
    Register(3, "events", "uint16", f"A bit for each kind of open event: {_BITS}", _event_bits),
    Register(4, "score", "float32", "0 is typical and 1 the threshold; NaN without", lambda each: _real(each.score)),
    Register(6, "level", "float32", "In dBFS; NaN without", lambda each: _real(each.level)),
    Register(8, "time", "uint32", "Of the latest sound, in seconds since 1970 UTC; 0 without", _seconds),
    Register(10, "score_x100", "int16", f"The score times 100; {_NO_NUMBER} without", lambda m: _whole(m.score, 100)),
    Register(11, "level_x10", "int16", f"The level times 10; {_NO_NUMBER} without", lambda m: _whole(m.level, 10)),
    Register(16, "text", "text", "Of the alarm, or else the worst open event: UTF-8, ended by a zero", _text),
)


def image(snapshot: Snapshot, heartbeat: int) -> bytes:
    """All registers from address 0, as they are sent: the high byte first, and the high word first."""
    content = bytearray(2 * BLOCK * (1 + min(snapshot.highest_number, HIGHEST_NUMBER)))

    def fill(number: int, registers: tuple[Register, ...], source: Snapshot | Reading) -> None:
        for each in registers:
            struct.pack_into(_FORMATS[each.type], content, 2 * (BLOCK * number + each.offset), each.value(source))

    fill(0, OF_MONITOR, snapshot)
    struct.pack_into(">H", content, 0, heartbeat % 65536)
    for reading in snapshot.machines:
        if reading.number <= HIGHEST_NUMBER:
            fill(reading.number, OF_MACHINE, reading)
    return bytes(content)


def first_address(number: int) -> int | None:
    """None for a machine for which there is no room."""
    return BLOCK * number if number <= HIGHEST_NUMBER else None


def map_rows(numbers: Mapping[str, int]) -> Iterator[tuple[str, str, int, int, int, str, str]]:
    """Of the machines with these names and numbers. A reference is an address as manuals write it, from 300001."""
    for machine, number in [("", 0), *sorted(numbers.items(), key=lambda item: item[1])]:
        if (first := first_address(number)) is not None:
            for each in OF_MACHINE if number else OF_MONITOR:
                address = first + each.offset
                yield machine, each.name, address, 300_001 + address, each.count, each.type, each.meaning
