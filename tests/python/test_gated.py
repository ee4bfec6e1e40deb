"""Two products and further results, which the simulator runs."""

import numpy as np
import pytest
from schedules import small

import tilewright
from tilewright import Kernel

X, STACKED = (
    np.random.default_rng(0).integers(-3, 4, shape).astype(np.float32) for shape in ((5, 16), (48, 16))
)
GATE, UP = X @ STACKED[:24].T, X @ STACKED[24:].T
KEEPING = small(
    "relu(A @ B) * (A @ U)",
    "tensor G[n, m] f16\ntensor U[n, k] f32\ntensor H[m, n] f32\ncompute G = A @ B\ncompute H = A @ U + H",
)


def test_the_weights_may_be_the_halves_of_one_array() -> None:
    kernel = Kernel([small("relu(A @ B) * (A @ U)", "tensor U[n, k] f32 constant")])
    np.testing.assert_array_equal(kernel.bind(B=STACKED[:24], U=STACKED[24:])(X), np.maximum(GATE, 0) * UP)


def test_results_come_in_a_tuple_and_only_those_that_are_read_are_arguments() -> None:
    kernel = Kernel([KEEPING])
    assert kernel.arguments == ["A", "B", "U", "H"]
    layer, ones = kernel.bind(B=STACKED[:24], U=STACKED[24:]), np.ones((5, 24), np.float32)
    results = layer(X, ones)
    expected = (np.maximum(GATE, 0) * UP, GATE.T.astype(np.float16), UP + 1)
    for result, wanted in zip(results, expected, strict=True):
        np.testing.assert_array_equal(result, wanted, strict=True)

    assert layer(X, results[2], out=results)[2] is results[2]
    np.testing.assert_array_equal(results[2], 2 * UP + 1)
    with pytest.raises(TypeError, match="out must be a tuple of C, G, H"):
        layer(X, ones, out=ones)
    with pytest.raises(tilewright.RefusedError, match="shares memory with C, which the kernel writes too"):
        layer(X, ones, out=(ones, results[1], ones))


def test_pytorch_gets_the_tuple_eagerly_and_compiled() -> None:
    torch = pytest.importorskip("torch")
    x, stacked = torch.from_numpy(X), torch.from_numpy(STACKED)
    layer = Kernel([KEEPING]).bind(B=stacked[:24], U=stacked[24:], H=torch.ones(5, 24))
    for call in (layer, torch.compile(layer, fullgraph=True, backend="aot_eager")):
        _, gate, up = call(x)
        np.testing.assert_array_equal(gate, GATE.T)
        np.testing.assert_array_equal(up, UP + 1)
