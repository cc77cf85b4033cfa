"""Scoring and judging a file that someone sent. It is not added to the history."""

from typing import Annotated

from fastapi import APIRouter, File, Response, UploadFile
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, Field

from offkey.judging.episodes import Episode, Severity, Topic
from offkey.judging.findings import Outcome
from offkey.monitor.segment_fields import ExplanationJson, ScoredSegment
from offkey.monitor.web import trials
from offkey.monitor.web.lookup import TheFleet, TheWatch
from offkey.monitor.web.receiving import received
from offkey.monitor.web.rendering import fragment
from offkey.pictures.cards import card
from offkey.pictures.charts import trend_svg

router = APIRouter(tags=["machines"])
router.include_router(trials.router)

Sent = Annotated[UploadFile, File(description="A recording of the machine, in any format that `offkey score` reads.")]


class UploadEpisode(BaseModel):
    """An event that the recording alone would have raised."""

    kind: Severity = Field(description="As that of an event.")
    topic: Topic = Field(description="What it is about.")
    began: float = Field(description="Its first sign, in seconds into the recording.")
    raised: float = Field(description="Where its first notice would have been sent, in seconds.")
    ended: float | None = Field(description="In seconds; null if it lasts to the end.")


class UploadVerdict(BaseModel):
    outcome: Outcome = Field(description="The verdict as one word, as in a report.")
    text: str = Field(description="The verdict in sentences.")
    explanation: ExplanationJson | None = Field(
        description="What changed in the segment that best shows why. Null if no sound could be read."
    )
    episodes: list[UploadEpisode] = Field(description="The events that the recording alone would have raised.")


@router.post("/api/machines/{name:path}/score")
def score_file(fleet: TheFleet, watch: TheWatch, file: Sent) -> list[ScoredSegment]:
    """Score each segment of a recording with the machine's model. This stores nothing and raises no event."""
    with received(fleet, watch, file) as upload:
        return [ScoredSegment.model_validate(row) for row in upload.rows()]


@router.post("/api/machines/{name:path}/verdict")
def judge_file(fleet: TheFleet, watch: TheWatch, file: Sent) -> UploadVerdict:
    """One verdict on a recording, by the machine's model and alarm rules, and why. This stores nothing either."""
    with received(fleet, watch, file) as upload:
        _, found, explanation = upload.judged()
    return UploadVerdict(
        outcome=found.outcome,
        text=found.text,
        explanation=explanation.to_dict() | {"machine": watch.name} if explanation else None,
        episodes=[_in_seconds(each) for each in found.episodes],
    )


def _in_seconds(episode: Episode) -> UploadEpisode:
    return UploadEpisode(
        kind=episode.kind,
        topic=episode.topic,
        began=episode.began.after,
        raised=episode.raised.after,
        ended=episode.ended.after if episode.ended else None,
    )


@router.post("/machines/{name:path}/verdict", include_in_schema=False)
def verdict_on_page(fleet: TheFleet, watch: TheWatch, file: Sent) -> Response:
    """What the form on the machine's page shows."""
    with received(fleet, watch, file) as upload:
        rows, found, explanation = upload.judged()
        shown = explanation and card(explanation, audio=fleet.config.history.store_audio, name=watch.name)
    placed = [(row.start, row.score, row.state) for row in rows if row.start is not None]
    trend = trend_svg(*zip(*placed, strict=True)) if len(placed) > 1 else None
    return HTMLResponse(fragment("verdict.html", verdict=found, name=upload.name, card=shown, trend=trend))
