"""Audio encoders from Transformers. Only its own classes are used, so no code is fetched or run."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn

from offkey.errors import OffkeyError, UsageError

# For each `model_type`: the family, and its model and feature extractor.
_FAMILIES = {
    "audio-spectrogram-transformer": ("ast", "ASTModel", "ASTFeatureExtractor"),
    "whisper": ("whisper", "WhisperModel", "WhisperFeatureExtractor"),
    "wav2vec2": ("wav2vec2", "Wav2Vec2Model", "Wav2Vec2FeatureExtractor"),
}
_UNUSED_WEIGHTS = ("masked_spec_embed", "decoder.")


class HiddenState(nn.Module):
    """One of an encoder's hidden states, or its result: (batch, tokens, width)."""

    def __init__(self, encoder: nn.Module, layer: int | None) -> None:
        super().__init__()
        self.encoder, self.layer = encoder, layer

    def forward(self, inputs: Tensor) -> Tensor:
        if self.layer is None:
            return self.encoder(inputs).last_hidden_state
        return self.encoder(inputs, output_hidden_states=True).hidden_states[self.layer]


def load(name: str, layer: int | None) -> tuple[nn.Module, dict[str, Any]]:
    """The encoder, and how it is fed."""
    with _reading(name):
        stated, _ = transformers.PreTrainedConfig.get_config_dict(name)
    if (kind := stated.get("model_type")) not in _FAMILIES:
        found = f"is a model of the type {kind}" if kind else "has no config.json with a model_type"
        raise OffkeyError(f"{name} {found}; an encoder is AST, Whisper, wav2vec 2.0, or an ONNX file")
    family, model_class, extractor_class = _FAMILIES[kind]
    with _reading(name):
        # A configuration may otherwise name an attention kernel on the hub, which is code.
        model, report = getattr(transformers, model_class).from_pretrained(
            name, attn_implementation="eager", dtype=torch.float32, weights_only=True, output_loading_info=True
        )
        has_extractor = not Path(name).is_dir() or any(Path(name).glob("*processor_config.json"))
        extractor = getattr(transformers, extractor_class)
        extractor = extractor.from_pretrained(name) if has_extractor else extractor()
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith(_UNUSED_WEIGHTS)):
        raise OffkeyError(f"the encoder {name} lacks weights, such as {missing[0]}")
    if extractor.sampling_rate != 16_000:
        raise OffkeyError(f"the encoder {name} takes {extractor.sampling_rate} Hz, and only 16000 Hz is supported")
    layers = model.config.num_hidden_layers
    if layer is not None and not -layers - 1 <= layer <= layers:
        raise UsageError(f"layer={layer} is wrong: {name} has hidden states 0 to {layers}")
    encoder = model.encoder if family == "whisper" else model
    return HiddenState(encoder, layer).eval(), {"family": family} | _inputs(family, model.config, extractor)


def _inputs(family: str, config: Any, extractor: Any) -> dict[str, Any]:
    if family == "wav2vec2":
        return {"normalise": extractor.do_normalize}
    if family == "whisper":
        return {"bands": config.num_mel_bins, "frames": 2 * config.max_source_positions}
    return {
        "bands": config.num_mel_bins,
        "frames": config.max_length,
        "patch": config.patch_size,
        "time_stride": config.time_stride,
        "normalise": extractor.do_normalize,
        "mean": extractor.mean,
        "deviation": extractor.std,
    }


@contextmanager
def _reading(name: str) -> Iterator[None]:
    """Without Transformers' report on the heads that an encoder does not need."""
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except Exception as error:  # the hub's, the network's and each file format's share no narrower base
        cause = (str(error).strip() or type(error).__name__).splitlines()[0]
        remedy = "" if Path(name).exists() else " Without the hub, give a folder: --set encoder=FOLDER"
        raise OffkeyError(f"cannot load the encoder {name}: {cause}{remedy}") from error
    finally:
        transformers.logging.set_verbosity(verbosity)
