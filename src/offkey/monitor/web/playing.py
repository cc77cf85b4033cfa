"""A segment for a page's player."""

import re
from typing import Any

from fastapi import HTTPException, Request, Response

from offkey.datasets.reading import Stretch
from offkey.monitor.watch import Watch
from offkey.pictures.listening import mp3s

MP3: dict[int | str, dict[str, Any]] = {200: {"content": {"audio/mpeg": {}}}}  # for the API's description


def playable(request: Request, watch: Watch, stretch: Stretch | None) -> Response:
    """Safari plays sound only from a server that will send a part of it."""
    if stretch is None or watch.models.judge is None:
        raise HTTPException(404, "no audio is kept of this sound")
    (mp3,) = mp3s([watch.models.judge.model.front_end.segment(stretch)])
    asked = re.fullmatch(r"bytes=(\d{1,12})-(\d{0,12})", request.headers.get("range", ""))
    if asked and (part := range(len(mp3))[int(asked[1]) : int(asked[2] or len(mp3)) + 1]):
        headers = {"content-range": f"bytes {part[0]}-{part[-1]}/{len(mp3)}"}
        return Response(mp3[part.start : part.stop], 206, headers, "audio/mpeg")
    return Response(mp3, headers={"accept-ranges": "bytes"}, media_type="audio/mpeg")
