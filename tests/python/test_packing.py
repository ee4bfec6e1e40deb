"""`bind` packs constant tensors once. The simulator runs the kernels."""

import pickle

import numpy as np
import pytest
from schedules import STEPS

from tilewright import Kernel

PROBLEM = """\
tensor A[m, k] f32
tensor B[k, n] i8 strided constant
tensor C[m, n] f32
tensor scale[n, k/8] f32 constant
compute C = A @ (B * scale)
size m = 5 dynamic
size n = 6
size k = 20
"""
SCHEDULE = f"{PROBLEM}{STEPS}pack_constants()\n"
RANDOM = np.random.default_rng(1)
X = RANDOM.integers(-4, 5, (2, 3, 20)).astype(np.float32)
B = RANDOM.integers(-9, 9, (20, 11)).astype(np.int8)[:, 2:8]
SCALE = RANDOM.integers(1, 4, (6, 3)).astype(np.float32)
EXPECTED = X @ (B * SCALE.repeat(8, 1)[:, :20].T)


def test_bound_or_not_it_computes_the_same() -> None:
    kernel = Kernel([SCHEDULE])
    np.testing.assert_array_equal(kernel(X, B, SCALE), EXPECTED)
    np.testing.assert_array_equal(kernel.bind(scale=SCALE)(X, B), EXPECTED)
    np.testing.assert_array_equal(kernel.bind(scale=SCALE).bind(B=B)(X), EXPECTED)


def test_it_keeps_the_copies_alone() -> None:
    weights, scales = B.copy(), SCALE.copy()
    layer = Kernel([SCHEDULE]).bind(B=weights, scale=scales)
    weights[...], scales[...] = 0, 0
    np.testing.assert_array_equal(layer(X), EXPECTED)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(layer))(X), EXPECTED)
    with pytest.raises(ValueError, match=r"A\[m, k\] has the shape \[2, 3, 19\], but the kernel is compiled"):
        layer(X[..., :19].copy())


def test_a_copy_for_other_sizes_is_refused() -> None:
    problem = "tensor A[m, k] f32\ntensor B[n, k] u4 constant\ntensor C[m, n] f32\ncompute C = A @ B\n"
    text = f"{problem}size m = 1\nsize n = 2\nsize k = 6 dynamic\n{STEPS}pack_constants()\n"
    layer = Kernel([text]).bind(B=np.full((2, 3), 0x21, np.uint8))
    assert layer(np.ones((1, 5), np.float32)).tolist() == [[7, 7]]
    state = layer.__getstate__()
    packed = layer._launcher.packed["B"]
    layer.__setstate__(state | {"_packed": {"B": packed._replace(form="in an order of old")}})
    with pytest.raises(ValueError, match="B was packed for other sizes, or by another version"):
        layer(np.ones((1, 6), np.float32))


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_it_compiles_whole(backend: str) -> None:
    torch = pytest.importorskip("torch")
    layer = Kernel([SCHEDULE]).bind(B=torch.from_numpy(B), scale=torch.from_numpy(SCALE))
    compiled = torch.compile(lambda x: layer(x * 2).relu(), fullgraph=True, backend=backend)
    np.testing.assert_array_equal(compiled(torch.from_numpy(X)).numpy(), (2 * EXPECTED).clip(0))
