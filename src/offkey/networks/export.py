"""A trained network as an ONNX graph, which scores without PyTorch."""

import io
import warnings

import torch
from torch import nn

from offkey.features.spectra import MEL_BANDS


def to_onnx(network: nn.Module, frames: int | None) -> bytes:
    """The graph takes (any number of windows, `frames`, 128); None allows windows of any length."""
    free_axes = {0: "windows"} if frames else {0: "windows", 1: "frames"}
    graph = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        # The tracing exporter takes a tenth of the time of the newer one, and its DPTrans scores faster.
        torch.onnx.export(
            network.cpu().eval(),
            (torch.zeros(2, frames or 64, MEL_BANDS),),
            graph,  # type: ignore[arg-type]
            input_names=["log_mel"],
            dynamic_axes={"log_mel": free_axes},
            opset_version=18,
            dynamo=False,
        )
    return graph.getvalue()
