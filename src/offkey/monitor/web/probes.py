"""For other programs that watch the monitor: a health check, and Prometheus metrics."""

from collections.abc import Iterator

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from pydantic import BaseModel

from offkey.monitor.config import KINDS
from offkey.monitor.fleet import Fleet
from offkey.monitor.status import WORST_FIRST
from offkey.monitor.web.guard import is_allowed_in
from offkey.monitor.web.lookup import TheFleet

router = APIRouter(tags=["monitor"])

_COLUMNS = (
    (GaugeMetricFamily, "score", "score", "Of the latest segment; 1 is the threshold."),
    (GaugeMetricFamily, "level_dbfs", "level", "Of the latest segment."),
    (GaugeMetricFamily, "waiting", "segments_waiting", "A stream's segments, or a folder's files, not yet scored."),
    (CounterMetricFamily, "segments_scored", "segments_scored", "Over the whole history."),
    (CounterMetricFamily, "segments_dropped", "segments_dropped", "Live sound lost because scoring fell behind."),
)


class Health(BaseModel):
    ok: bool
    problems: list[str]


def _is_working(troubles: dict[str, str]) -> bool:
    """An output that is down is named, but scoring goes on, and a restart would not help."""
    return all(kind.startswith("output") for kind in troubles)


@router.get("/healthz", responses={503: {"model": Health}})
async def check_health(request: Request, response: Response, fleet: TheFleet) -> Health:
    """503 while sound is not being scored and stored in time. Without the token, it names no problems."""
    troubles = fleet.troubles()
    response.status_code = 200 if _is_working(troubles) else 503
    named = is_allowed_in(request, fleet.config.web)
    return Health(ok=_is_working(troubles), problems=list(troubles.values()) if named else [])


class _Metrics(Collector):
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet

    def collect(self) -> Iterator[Metric]:
        fleet, machines = self._fleet, self._fleet.overviews()
        for family, name, field, meaning in _COLUMNS:
            metric = family(f"offkey_{name}", meaning, labels=["machine"])
            for each in machines:
                if (value := getattr(each, field)) is not None:
                    metric.add_metric([each.name], value)
            yield metric
        states = GaugeMetricFamily("offkey_state", "1 for the machine's state.", labels=["machine", "state"])
        opened = GaugeMetricFamily("offkey_event_open", "1 while such an event is open.", labels=["machine", "kind"])
        for each in machines:
            for state in WORST_FIRST:
                states.add_metric([each.name, state], state == each.state)
            for kind in KINDS:
                opened.add_metric([each.name, kind], kind in each.open)
        waiting = GaugeMetricFamily("offkey_notices_waiting", "Not yet delivered.", labels=["output"])
        for courier in fleet.couriers:
            waiting.add_metric([courier.output.key], courier.waiting)
        yield from (states, opened, waiting)
        yield GaugeMetricFamily("offkey_healthy", "As /healthz.", _is_working(fleet.troubles()))
        yield GaugeMetricFamily("offkey_history_bytes", "What counts towards max_size.", fleet.database.used_bytes)


@router.get("/metrics", response_class=Response)
def get_metrics(fleet: TheFleet) -> Response:
    """In Prometheus's text format."""
    registry = CollectorRegistry()
    registry.register(_Metrics(fleet))
    ProcessCollector(registry=registry)
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)
