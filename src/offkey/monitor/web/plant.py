"""What the plant can read from the monitor: the page, and the register map as CSV."""

import csv
import io

from fastapi import APIRouter, HTTPException, Response

from offkey.monitor.fleet import Fleet
from offkey.monitor.plant import nodes, registers
from offkey.monitor.plant.addresses import host_and_port
from offkey.monitor.web.lookup import TheFleet
from offkey.monitor.web.rendering import plant_page
from offkey.spreadsheets import as_text

api = APIRouter(prefix="/api", tags=["plant"])
pages = APIRouter(include_in_schema=False)

_COLUMNS = ("machine", "name", "address", "reference", "registers", "type", "meaning")


def _numbers(fleet: Fleet) -> dict[str, int]:
    return dict(sorted(((name, watch.id) for name, watch in fleet.watches.items()), key=lambda item: item[1]))


@api.get("/registers.csv", response_class=Response, responses={200: {"content": {"text/csv": {}}}})
def export_registers(fleet: TheFleet) -> Response:
    """The Modbus input registers. `address` counts from 0, and `reference` from 300001."""
    if "Modbus" not in fleet.plant.servers:
        raise HTTPException(404, "Modbus is not served: add a [modbus] section to the configuration")
    table = io.StringIO()
    rows = ((as_text(machine), *rest) for machine, *rest in registers.map_rows(_numbers(fleet)))
    csv.writer(table).writerows([_COLUMNS, *rows])
    headers = {"content-disposition": 'attachment; filename="offkey-registers.csv"'}
    return Response(table.getvalue().encode("utf-8-sig"), media_type="text/csv", headers=headers)


@pages.get("/plant")
def interfaces_page(fleet: TheFleet) -> Response:
    return plant_page(
        fleet,
        "plant.html",
        served={name: host_and_port(each.host, each.port) for name, each in fleet.plant.servers.items()},
        opcua=fleet.config.opcua,
        numbers=_numbers(fleet),
        signals=[(name, each.view()) for name, watch in fleet.watches.items() for each in watch.signals],
        registers=registers,
        nodes=nodes,
    )
