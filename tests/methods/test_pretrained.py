"""Each family of encoders against Transformers' own output."""

import json

import numpy as np
import onnx
import pytest
import torch
import transformers
from support import RATE, csv_rows, run

import offkey
from offkey.datasets.simulator import write_wav
from offkey.methods.graph import Graph
from offkey.methods.registry import configure

SMALL = {"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 1, "intermediate_size": 8}


def heard(clip, **settings):
    method = configure("pretrained", "tuned", settings)
    return method.hear(method.build([], 0, "cpu"), offkey.Segment(clip, RATE, 8000), 0)


@torch.no_grad()
def theirs(extractor, network, clip):
    (inputs,) = extractor(clip, sampling_rate=RATE, return_tensors="pt").values()
    return network.eval()(inputs, output_hidden_states=True)


@pytest.fixture(scope="module")
def ast(tmp_path_factory):
    """With a classifier's head, as AudioSet's has, and room for 1.5 s."""
    torch.manual_seed(0)
    folder, extractor = tmp_path_factory.mktemp("ast"), transformers.ASTFeatureExtractor(max_length=150, mean=-3)
    network = transformers.ASTForAudioClassification(transformers.ASTConfig(max_length=150, **SMALL))
    network.save_pretrained(folder)
    extractor.save_pretrained(folder)
    return folder, extractor, network.audio_spectrogram_transformer


@pytest.mark.parametrize(
    ("pooling", "oracle"),
    [
        ("mean", lambda grid: grid.mean(dim=(0, 1))),
        ("max", lambda grid: grid.amax(dim=(0, 1))),
        ("mean_std", lambda grid: torch.cat([grid.mean(dim=(0, 1)), grid.std(dim=(0, 1), correction=0)])),
        ("gem", lambda grid: grid.relu().pow(3).mean(dim=(0, 1)) ** (1 / 3)),
        ("bands", lambda grid: grid.mean(dim=1).repeat_interleave(2, 0).reshape(8, 3, 8).mean(dim=1).ravel()),
    ],
)
def test_ast(ast, healthy, pooling, oracle):
    """A second has 98 frames, which fill 9 of the 14 patches at each of 12 frequencies."""
    folder, extractor, network = ast
    grid = theirs(extractor, network, healthy[0]).last_hidden_state[0, 2:].reshape(12, 14, 8)[:, :9]
    np.testing.assert_allclose(heard(healthy[0], encoder=folder, pooling=pooling), oracle(grid), atol=1e-4)


def test_a_long_segment_is_heard_to_its_end(ast, healthy):
    halves = [heard(clip, encoder=ast[0]) for clip in healthy[:2]]
    np.testing.assert_allclose(heard(np.concatenate(healthy[:2]), encoder=ast[0]), np.mean(halves, 0), atol=1e-5)


def test_the_model_file_scores_without_pytorch_or_the_hub(ast, healthy, today, tmp_path, monkeypatch):
    model = offkey.train(healthy, "pretrained", settings={"encoder": ast[0]}, sample_rate=RATE)
    model.save(tmp_path / "model.offkey")
    write_wav(tmp_path / "faulty.wav", today[5])
    (tmp_path / "sitecustomize.py").write_text(
        "import sys; sys.modules.update(torch=None, transformers=None, huggingface_hub=None, onnx=None)"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    (row,) = csv_rows(run("score", tmp_path / "model.offkey", tmp_path / "faulty.wav", "--format", "csv").stdout)
    assert float(row["score"]) == pytest.approx(model.score(tmp_path / "faulty.wav")[0].score)


def test_whisper_tiny(healthy):
    name = "openai/whisper-tiny"
    try:
        network = transformers.WhisperModel.from_pretrained(name).encoder
    except OSError:
        pytest.skip(f"{name} cannot be downloaded")
    states = theirs(transformers.WhisperFeatureExtractor.from_pretrained(name), network, healthy[0]).hidden_states
    np.testing.assert_allclose(heard(healthy[0], encoder=name, layer=1), states[1][0, :50].mean(dim=0), atol=1e-3)


def test_wav2vec2_at_any_length(healthy, tmp_path):
    torch.manual_seed(0)
    convolutions = {
        "conv_dim": (4, 4),
        "conv_kernel": (10, 8),
        "conv_stride": (5, 8),
        "num_conv_pos_embedding_groups": 1,
    }
    network = transformers.Wav2Vec2Model(transformers.Wav2Vec2Config(**SMALL, **convolutions))
    network.save_pretrained(tmp_path)
    for clip in (healthy[0], healthy[1][:9001]):
        expected = theirs(transformers.Wav2Vec2FeatureExtractor(), network, clip).last_hidden_state[0].amax(dim=0)
        np.testing.assert_allclose(heard(clip, encoder=tmp_path, pooling="max"), expected, atol=1e-4)


def onnx_file(path, shape, result):
    model = onnx.parser.parse_model(
        f'<ir_version: 9, opset_import: ["" : 18]> own (float[{shape}] x) => (float[{result}] y, float[{result}] z)'
        "{ y = Abs(x) z = Neg(x) }"
    )
    onnx.save(model, path)
    return path


def test_a_users_onnx_file_gets_the_waveform_or_log_mel(healthy, tmp_path):
    clip = healthy[0]
    fixed = onnx_file(tmp_path / "fixed.onnx", "1, 4000", "1, 4000")
    np.testing.assert_allclose(heard(clip, encoder=fixed), np.abs(clip).reshape(4, -1).mean(axis=0), atol=1e-6)
    np.testing.assert_allclose(heard(clip, encoder=fixed, layer=1), -clip.reshape(4, -1).mean(axis=0), atol=1e-6)
    assert len(heard(clip, encoder=onnx_file(tmp_path / "free.onnx", "b, n", "b, n"), encoder_rate=8000)) == 8000
    assert len(heard(clip, encoder=onnx_file(tmp_path / "mel.onnx", "b, n, 128", "b, n, 128"))) == 128


def test_an_encoder_hears_nothing_above_the_models_band(tmp_path):
    graph = Graph(onnx_file(tmp_path / "own.onnx", "b, n", "b, n").read_bytes())
    tone = np.sin(2 * np.pi * 6000 * np.arange(RATE) / RATE).astype(np.float32)
    method = configure("pretrained", "tuned", {"encoder": "own.onnx"})
    wide, narrow = (np.median(method.hear(graph, offkey.Segment(tone, RATE, band), 0)) for band in (7500, 3000))
    assert narrow < 1e-3 * wide


def test_wrong_encoders_are_named_and_their_code_is_not_run(ast, healthy, tmp_path):
    (tmp_path / "text.onnx").write_text("no model")
    (tmp_path / "own_code.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    custom = {"model_type": "beats", "auto_map": {"AutoConfig": "own_code.Config", "AutoModel": "own_code.Model"}}
    (tmp_path / "config.json").write_text(json.dumps(custom))
    deeper = tmp_path / "deeper"
    ast[2].save_pretrained(deeper)
    transformers.ASTConfig(max_length=150, **SMALL | {"num_hidden_layers": 3}).save_pretrained(deeper)
    for settings, cause in [
        ({"encoder": tmp_path}, "of the type beats"),
        ({"encoder": deeper}, "lacks weights"),
        ({"encoder": tmp_path / "absent"}, "does not exist"),
        ({"encoder": tmp_path / "text.onnx"}, "not an ONNX model"),
        ({"encoder": onnx_file(tmp_path / "image.onnx", "1, 3, 9, 9", "1, 3, 9, 9")}, "must take"),
        ({"encoder": ast[0], "layer": 3}, "hidden states 0 to 2"),
    ]:
        with pytest.raises(offkey.OffkeyError, match=cause):
            offkey.train(healthy, "pretrained", settings=settings, sample_rate=RATE)
    assert not (tmp_path / "ran").exists()
