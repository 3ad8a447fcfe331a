import numpy as np
import pytest

torch = pytest.importorskip("torch")

from pmlt.native import core  # noqa: E402
from pmlt.training.layers import Graph  # noqa: E402
from pmlt.training.layers.batch_norm import normalise  # noqa: E402
from pmlt.training.layers.convolution import _StridedDepthwise  # noqa: E402


@pytest.mark.parametrize("relu", [False, True])
def test_fused_batch_norm_matches_pytorch(relu):
    torch.manual_seed(0)
    x = (torch.randn(9, 24, 5, 3) * 2 + 1).bfloat16()
    given = (torch.randn(x.shape) + x).bfloat16()
    results = []
    for kind in (torch.bfloat16, torch.float32):
        norm = torch.nn.BatchNorm2d(24)
        norm.weight.data, norm.bias.data = torch.linspace(-1, 2, 24), torch.linspace(1, -1, 24)
        source = x.to(kind).clone().requires_grad_()
        y = normalise(source, norm, relu)
        y.backward(given.to(kind))
        results.append([y, source.grad, norm.weight.grad, norm.bias.grad, norm.running_mean])
    for fused, plain in zip(*results, strict=True):
        torch.testing.assert_close(fused.float(), plain, rtol=0.005, atol=1e-3)


@pytest.mark.parametrize("side", [7, 8])
def test_strided_depthwise_gradient(side):
    x = torch.randn(2, 3, side, side, dtype=torch.double, requires_grad=True)
    weights = torch.randn(3, 1, 3, 3, dtype=torch.double, requires_grad=True)
    assert torch.autograd.gradcheck(_StridedDepthwise.apply, (x, weights, 2, 1))


@pytest.mark.parametrize(("height", "width", "channels"), [(12, 20, 1), (16, 16, 6), (8, 12, 32)])
def test_the_engine_computes_what_the_quantised_graph_does(height, width, channels):
    torch.manual_seed(height)
    graph = Graph(height, width, channels)
    fine = graph.block(graph.dense(0, 16, kernel=3, stride=2, relu=False), 24, 16)
    coarse = graph.block(fine, 32, 24, stride=2)
    merged = graph.dense(fine, 24, adds=graph.enlarge(coarse))
    graph.outputs = [graph.dense(graph.depthwise(merged, kernel=5), 8, kernel=2, relu=False)]
    inputs = torch.randint(0, 128, (64, height, width, channels), dtype=torch.uint8)
    with torch.no_grad():
        for _ in range(100):
            graph(inputs[:8])
        original = graph.eval()(inputs)[0].numpy()
        graph.quantise(inputs)
        expected = graph(inputs)[0].numpy()
    unit = graph.output_unit(0)
    actual = (core().run_network(graph.export(), inputs.numpy())[0] - 64.0) * unit
    assert np.mean(abs(actual - expected) < unit / 2) > 0.9
    assert abs(actual - expected).max() < 2.5 * unit
    assert np.std(actual - original) < 0.08 * original.std()
