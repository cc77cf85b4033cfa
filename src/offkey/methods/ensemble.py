"""`ensemble`: the views of `profile` and the embeddings of both papers' networks."""

from collections.abc import Mapping

from pydantic import Field

from offkey.methods.aithu import TunedAithu
from offkey.methods.base import Network
from offkey.methods.dptrans import TunedDPTrans
from offkey.methods.profile import Profile


class Ensemble(Profile):
    steps: int = Field(default=1200, ge=1, le=10_000_000)  # of each network

    def networks(self) -> Mapping[str, Network]:
        return {"aithu": TunedAithu(steps=self.steps), "dptrans": TunedDPTrans(steps=self.steps)}
