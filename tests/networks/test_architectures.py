"""The networks against the papers' equations and tables."""

import numpy as np
import pytest
import torch
from torch import nn

from offkey.methods.graph import Graph
from offkey.networks import autoencoder, dptrans, export, heads, mobilenetv2, resnet


@pytest.fixture(autouse=True)
def _repeatable():
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(0)
        yield


def parameters(network):
    return sum(each.numel() for each in network.parameters())


def as_torch_layer(encoder):
    """PyTorch's own layer with the same weights, which are first moved off their initial ones and zeros."""
    for each in encoder.parameters():
        each.add_(0.1 * torch.randn_like(each))
    layer = nn.TransformerEncoderLayer(encoder.merge.in_features, 8, 32, dropout=0, batch_first=True)
    layer.self_attn.in_proj_weight, layer.self_attn.in_proj_bias = encoder.query_key_value.parameters()
    layer.self_attn.out_proj = encoder.merge
    layer.linear1, _, layer.linear2 = encoder.feed_forward
    layer.norm1, layer.norm2 = encoder.attention_norm, encoder.output_norm
    return layer


def test_equation_1_is_a_post_norm_encoder_layer():
    encoder, sequence = dptrans.Encoder(128, 8, 32), torch.randn(2, 64, 128)
    expected = as_torch_layer(encoder)(sequence)
    torch.testing.assert_close(encoder(sequence), expected, atol=1e-4, rtol=0)


def test_equation_2_attends_over_frames_and_then_bands():
    block, windows = dptrans.DualPathBlock(64, 1, 8, 32), torch.randn(2, 64, 128)
    over_frames, over_bands = as_torch_layer(block.over_frames[0]), as_torch_layer(block.over_bands[0])
    torch.testing.assert_close(block(windows).mT, over_bands(over_frames(windows).mT), atol=1e-4, rtol=0)


def test_equation_3_stacks_three_blocks_and_reduces_time():
    network, windows = dptrans.DPTrans(64).eval(), torch.randn(2, 64, 128)
    assert len(network.blocks) == 3
    expected = windows
    for block in network.blocks:
        over_frames, over_bands = as_torch_layer(block.over_frames[0]), as_torch_layer(block.over_bands[0])
        expected = over_bands(over_frames(expected).mT).mT
    over_time = nn.functional.max_pool1d(expected.mT, 64).squeeze(-1)
    torch.testing.assert_close(network(windows), over_time, atol=1e-3, rtol=0)


@pytest.mark.parametrize(("frames", "thousands"), [(64, 289), (128, 450), (256, 1068)])
def test_dptrans_sizes_with_three_machines(frames, thousands):
    assert round(parameters(nn.Sequential(dptrans.DPTrans(frames), nn.Linear(128, 3))) / 1000) == thousands


@pytest.mark.parametrize(("a", "b", "c"), [(3, 3, 64), (1, 3, 4), (3, 1, 8)])
def test_resnet_is_table_1(a, b, c):
    def row(layer):
        if isinstance(layer, resnet.ResidualBlock):
            first, second = (each for each in layer.path.modules() if isinstance(each, nn.Conv2d))
            assert first.out_channels == second.out_channels
            return first.out_channels, first.kernel_size[0], second.kernel_size[0]
        return "pool", layer.kernel_size

    network = resnet.ResNet(a, b, c).eval()
    (stem, _), _, *rest = network.layers
    pool = "pool", 2
    assert (stem.out_channels, stem.kernel_size, stem.stride) == (c, (5, 5), (2, 2))
    assert list(map(row, rest[:7])) == [(c, 3, 1), pool, (c, 3, 3), pool, (c, 3, a), (c, 3, b), pool]
    assert list(map(row, rest[7:])) == [(2 * c, 1, 1), (4 * c, 1, 1), (4 * c, 1, 1)]
    maps = network(torch.randn(1, 256, 128))
    assert maps.shape == (1, 4 * c, 16, 8)
    assert resnet.output_layers(network.width, 6).eval()(maps).shape == (1, 6)


def test_a_residual_block_adds_its_input_before_the_last_relu():
    block = resnet.ResidualBlock(1, 1, 1, 1).eval()
    block.path[0][0].weight.fill_(2)
    block.path[2][0].weight.fill_(-0.25)
    assert block(torch.tensor([[[[4.0, -4.0]]]])).ravel().tolist() == pytest.approx([4 - 0.25 * 2 * 4, 0], abs=1e-3)


def test_autoencoder_layers():
    layers = autoencoder.Autoencoder().layers
    assert [each.out_features for each in layers if isinstance(each, nn.Linear)] == [128] * 4 + [8] + [128] * 4 + [640]
    assert [type(each) for each in layers] == [nn.Linear, nn.BatchNorm1d, nn.ReLU] * 9 + [nn.Linear]


def test_mobilenetv2_has_the_published_size():
    """torchvision's has 3,504,872 parameters at width 1, with three input channels and 1,000 classes."""
    assert parameters(mobilenetv2.MobileNetV2(1.0)) + 2 * 32 * 9 + 1281 * 1000 == 3_504_872


@pytest.mark.parametrize("make", [lambda: dptrans.DPTrans(16, blocks=1), lambda: resnet.ResNet(c=2)])
def test_the_stored_graph_gives_the_networks_scores(make):
    body, windows = make().eval(), torch.randn(5, 16, 128)
    last = resnet.output_layers(body.width, 3) if isinstance(body, resnet.ResNet) else nn.Linear(body.width, 3)
    classifier = nn.Sequential(body, last).eval()
    graph = Graph(export.to_onnx(nn.Sequential(classifier, heads.LogitScore(3, 3)), 16))
    p = classifier(windows).softmax(dim=1)
    np.testing.assert_allclose(graph.mean_output(windows.numpy()), ((1 - p) / p).log().mean(dim=0), atol=1e-4)
