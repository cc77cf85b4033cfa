"""The API of a machine's learning and models."""

from typing import Annotated

from fastapi import APIRouter, Path, Request, Response
from pydantic import Field

from offkey.datasets.reading import Stretch, read_stretches
from offkey.datasets.recording import Recording
from offkey.monitor.actions import going_back, striking
from offkey.monitor.history import remarks
from offkey.monitor.history.remarks import NOBODY, Deed, Remark
from offkey.monitor.learning.knowledge import Knowledge, example_named, knowledge
from offkey.monitor.overview import Overview
from offkey.monitor.versions import CONFIGURED, Version
from offkey.monitor.watch import Watch
from offkey.monitor.web.lookup import LARGEST_ID, Limit, TheFleet, TheWatch
from offkey.monitor.web.playing import MP3, playable

router = APIRouter(prefix="/api/machines/{name:path}", tags=["learning"])

ClipId = Annotated[str, Path(description="The `id` of a way of running, or of an odd clip.")]


class ListedModel(Version, frozen=True):
    in_use: bool = Field(description="True of none while the machine is learned anew.")


class Target(Remark, frozen=True):
    model: int | None = Field(default=None, ge=0, le=LARGEST_ID, description="The `id` of the one to use.")


@router.get("/learning")
def get_learning(watch: TheWatch) -> Knowledge:
    """What has been learned."""
    return knowledge(watch)


@router.get("/learning/clips/{clip}/audio", response_class=Response, responses=MP3)
def play_clip(request: Request, watch: TheWatch, clip: ClipId) -> Response:
    """As MP3, and loud enough to hear."""
    file = example_named(watch, clip).file
    stretch = next(read_stretches(Recording(str(file)), watch.segment_seconds)) if file else None
    return playable(request, watch, stretch if isinstance(stretch, Stretch) else None)


@router.post("/learning/clips/{clip}/strike")
def strike_out(watch: TheWatch, clip: ClipId, remark: Remark = NOBODY) -> Knowledge:
    """Make a model without this clip and the segments that it stands for."""
    striking.strike_out(watch, clip, remark)
    return knowledge(watch)


@router.post("/learning/stop")
def stop_learning(fleet: TheFleet, watch: TheWatch, remark: Remark = NOBODY) -> Overview:
    """Give up learning again. The earlier model and the events that were open come back."""
    going_back.stop_learning(watch, remark)
    return fleet.overview(watch.name)


@router.post("/learning/finish")
def finish_learning(fleet: TheFleet, watch: TheWatch, remark: Remark = NOBODY) -> Overview:
    """Refine a provisional model no further, and judge by it in full."""
    with watch.lock:
        watch.refiner.finish(remark)
    return fleet.overview(watch.name)


@router.post("/relearn")
def learn_again(fleet: TheFleet, watch: TheWatch, remark: Remark = NOBODY) -> Overview:
    """Learn the machine afresh from the sound that comes next. Alarms are off meanwhile."""
    watch.learner.begin_again(remark)
    return fleet.overview(watch.name)


@router.get("/models")
def list_models(watch: TheWatch) -> list[ListedModel]:
    """The newest first."""
    return models_of(watch)


def models_of(watch: Watch) -> list[ListedModel]:
    versions = watch.models.versions
    in_use = next((each.id for each in versions.lineage(watch.database)), CONFIGURED) if watch.judge else None
    return [ListedModel(**dict(each), in_use=each.id == in_use) for each in versions.listed(watch.database)]


@router.post("/revert")
def use_model(fleet: TheFleet, watch: TheWatch, target: Target = Target()) -> Overview:  # noqa: B008 (it is frozen)
    """Use the named model, be it earlier or later.

    Without one, give up learning again, or else undo the latest change of model. That never goes a second step.
    """
    if target.model is None:
        going_back.revert(watch, target)
    else:
        going_back.use_model(watch, target.model, target)
    return fleet.overview(watch.name)


@router.get("/log")
def get_log(watch: TheWatch, limit: Limit = 100) -> list[Deed]:
    """What was done to its learning, and each change to another model, the newest first."""
    return remarks.deeds(watch.database, watch.id, limit)
