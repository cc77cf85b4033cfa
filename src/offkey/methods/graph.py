"""A stored network, run by ONNX Runtime."""

import os
from typing import Any

import numpy as np

from offkey.arrays import Floats
from offkey.errors import OffkeyError

_FRAMES_IN_A_RUN = 512  # keeps a run's activations in the cache
_SLOWING = ["SkipLayerNormFusion"]  # its fused kernel makes DPTrans a quarter slower


class Graph:
    def __init__(self, onnx: bytes) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or it reports its use to its maker
        import onnxruntime

        self._onnx = onnx
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # segments run side by side instead
        options.log_severity_level = 4
        # A graph may name files that hold its weights. A model from elsewhere must not read ours.
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", os.devnull)
        try:
            self._session = onnxruntime.InferenceSession(
                onnx, options, providers=["CPUExecutionProvider"], disabled_optimizers=_SLOWING
            )
        except Exception as error:  # its exceptions share no narrower base
            raise OffkeyError("its network cannot be loaded") from error
        if len(inputs := self._session.get_inputs()) != 1:
            raise OffkeyError(f"its network has {len(inputs)} inputs")
        self.input_name: str = inputs[0].name
        self.input_shape = tuple(size if isinstance(size, int) else None for size in inputs[0].shape)  # None is free
        self.outputs = len(self._session.get_outputs())
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map

    def __reduce__(self) -> tuple[Any, ...]:
        return Graph, (self.onnx,)

    @property
    def onnx(self) -> bytes:
        return self._onnx

    def run(self, batch: Floats) -> list[Floats]:
        """All its outputs."""
        try:
            return self._session.run(None, {self.input_name: np.ascontiguousarray(batch, np.float32)})
        except Exception as error:
            raise OffkeyError(f"the network cannot run on float32 of the shape {batch.shape}: {error}") from error

    def mean_output(self, windows: Floats) -> Floats:
        """The network's output, averaged over (windows, frames, 128)."""
        step = max(1, _FRAMES_IN_A_RUN // windows.shape[1])
        outputs = [self.run(windows[first : first + step])[0] for first in range(0, len(windows), step)]
        return np.concatenate(outputs).mean(axis=0)
