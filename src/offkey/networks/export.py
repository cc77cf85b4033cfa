"""A network as an ONNX graph, which scores without PyTorch."""

import logging
import warnings
from collections.abc import Collection

import torch
from onnx import ModelProto
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from torch import Tensor, nn

from offkey.features.spectra import MEL_BANDS


def to_onnx(network: nn.Module, frames: int | None) -> bytes:
    """The graph takes (any number of windows, `frames`, 128); None allows windows of any length."""
    example = torch.zeros(2, frames or 64, MEL_BANDS)
    return exported(network, "log_mel", example, free_axes=[0] if frames else [0, 1]).SerializeToString()


def exported(network: nn.Module, input_name: str, example: Tensor, free_axes: Collection[int] = ()) -> ModelProto:
    """The graph takes the shape of `example`, but for its `free_axes`."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # or it lists torchvision's operators as missing
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network.cpu().eval(),
            (example,),
            input_names=[input_name],
            dynamic_shapes=(dict.fromkeys(free_axes, torch.export.Dim.DYNAMIC),),
            opset_version=18,
            dynamo=True,
            verbose=False,
        )
    assert program
    ClearMetadataAndDocStringPass()(program.model)  # stack traces, with this computer's paths
    return program.model_proto
