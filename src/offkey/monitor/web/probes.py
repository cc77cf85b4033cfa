"""For other programs that watch the monitor: a health check, and Prometheus metrics."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import get_args

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from pydantic import BaseModel, Field

from offkey.judging.episodes import Direction
from offkey.monitor.config import KINDS
from offkey.monitor.fleet import Fleet
from offkey.monitor.overview import Overview
from offkey.monitor.status import WORST_FIRST
from offkey.monitor.web.lookup import TheFleet
from offkey.monitor.web.visitor import Right, visitor
from offkey.scoring.states import State

router = APIRouter(tags=["monitor"])

_COLUMNS = (
    (GaugeMetricFamily, "score", "score", "Of the latest segment; 1 is the threshold."),
    (GaugeMetricFamily, "sustained_score", "sustained_score", "Of the open warning or alarm."),
    (GaugeMetricFamily, "level_dbfs", "level", "Of the latest segment."),
    (GaugeMetricFamily, "waiting", "segments_waiting", "A stream's segments, or a folder's files, not yet scored."),
    (CounterMetricFamily, "segments_scored", "segments_scored", "Over the whole history."),
    (CounterMetricFamily, "segments_dropped", "segments_dropped", "Live sound lost because scoring fell behind."),
    (CounterMetricFamily, "files_damaged", "files_damaged", "Those of which all or part could not be read."),
)
# Each metric's name, meaning and label, the label's values, and those of them that hold for a machine.
_CHOICES: tuple[tuple[str, str, str, Sequence[str], Callable[[Overview], Collection[str | None]]], ...] = (
    ("state", "1 for the machine's state.", "state", WORST_FIRST, lambda each: [each.state]),
    ("event_open", "1 while such an event is open.", "kind", KINDS, lambda each: each.open),
    ("segment_state", "1 for that of the latest segment.", "state", get_args(State), lambda each: [each.segment_state]),
    ("trend", "1 for that of the open warning or alarm.", "trend", get_args(Direction), lambda each: [each.trend]),
)


class Health(BaseModel):
    ok: bool = Field(description="Whether sound is being scored and stored in time.")
    problems: list[str] = Field(description="What is wrong, in sentences. An output that is down leaves `ok` true.")


def _is_working(troubles: dict[str, str]) -> bool:
    """An output that is down is named, but scoring goes on, and a restart would not help."""
    return all(kind.startswith("output") for kind in troubles)


@router.get("/healthz", responses={503: {"model": Health}})
async def check_health(response: Response, fleet: TheFleet) -> Health:
    """503 while sound is not being scored and stored in time. Without the token, it names no problems."""
    troubles = fleet.troubles()
    response.status_code = 200 if _is_working(troubles) else 503
    named = visitor.get().right >= Right.LOOK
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
        for name, meaning, label, choices, holding in _CHOICES:
            metric = GaugeMetricFamily(f"offkey_{name}", meaning, labels=["machine", label])
            for each in machines:
                for choice in choices:
                    metric.add_metric([each.name, choice], choice in holding(each))
            yield metric
        waiting = GaugeMetricFamily("offkey_notices_waiting", "Not yet delivered.", labels=["output"])
        for courier in fleet.couriers:
            waiting.add_metric([courier.output.key], courier.waiting)
        yield waiting
        yield GaugeMetricFamily("offkey_healthy", "As /healthz.", _is_working(fleet.troubles()))
        yield GaugeMetricFamily("offkey_history_bytes", "What counts towards max_size.", fleet.database.used_bytes)


@router.get("/metrics", response_class=Response)
def get_metrics(fleet: TheFleet) -> Response:
    """In Prometheus's text format."""
    registry = CollectorRegistry()
    registry.register(_Metrics(fleet))
    ProcessCollector(registry=registry)
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)
