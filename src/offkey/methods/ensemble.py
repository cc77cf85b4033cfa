"""`ensemble`: the views of `profile` and the embeddings of both papers' networks."""

from collections.abc import Mapping
from typing import ClassVar

from pydantic import Field

from offkey.methods.aithu import TunedAithu
from offkey.methods.base import Network
from offkey.methods.dptrans import TunedDPTrans
from offkey.methods.profile import Profile


class Ensemble(Profile):
    weights: ClassVar[Mapping[str, float]] = {"floor": 1.25, "peaks": 2.0, "aithu": 2.5, "dptrans": 1.5}

    steps: int | None = Field(default=None, ge=1, le=10_000_000)  # of each network; unless set, its own
    attributes: bool = True  # as in each network

    def networks(self) -> Mapping[str, Network]:
        settings = self.model_dump(exclude_none=True)
        return {"aithu": TunedAithu(**settings), "dptrans": TunedDPTrans(**settings)}
