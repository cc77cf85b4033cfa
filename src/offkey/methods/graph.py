"""A stored network, run by ONNX Runtime."""

import os
from typing import Any

import numpy as np

from offkey.arrays import Floats
from offkey.errors import OffkeyError

_FRAMES_IN_A_RUN = 512  # keeps a run's activations in the cache


class Graph:
    def __init__(self, onnx: bytes) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or it reports its use to its maker
        import onnxruntime

        self.onnx = onnx
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # segments run side by side instead
        options.log_severity_level = 4
        # A graph may name files that hold its weights. A model from elsewhere must not read ours.
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", os.devnull)
        try:
            self._session = onnxruntime.InferenceSession(onnx, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # its exceptions share no narrower base
            raise OffkeyError("its network cannot be loaded") from error

    def __reduce__(self) -> tuple[Any, ...]:
        return Graph, (self.onnx,)

    def mean_output(self, windows: Floats) -> Floats:
        """The network's output, averaged over (windows, frames, 128)."""
        step = max(1, _FRAMES_IN_A_RUN // windows.shape[1])
        outputs = [
            self._session.run(None, {"log_mel": np.ascontiguousarray(windows[first : first + step])})[0]
            for first in range(0, len(windows), step)
        ]
        return np.concatenate(outputs).mean(axis=0)
