"""Calls on NumPy's arrays, which the simulator runs."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from schedules import ROOT, small

import tilewright
from tilewright import Kernel


def integers(*shape: int) -> np.ndarray:
    """Their products are exact."""
    return np.random.default_rng(sum(shape)).integers(-4, 5, shape).astype(np.float32)


B = integers(24, 16)


@pytest.mark.parametrize("rows", [(), (1,), (13,), (2, 3), (2, 1, 4), (0,), (3, 0)])
def test_leading_dimensions_are_rows(rows: tuple[int, ...]) -> None:
    x = integers(*rows, 16)
    np.testing.assert_array_equal(Kernel([small()]).bind(B=B)(x), x @ B.T, strict=True)


def test_further_tensors_then_scalars_follow_the_old_c() -> None:
    further = "tensor bias[n] f32 constant\ntensor gain[] f32\nscalar beta = 1"
    kernel = Kernel([small("gain * (A @ B) + beta * C + bias", further)])
    assert kernel.arguments == ["A", "B", "C", "bias", "gain", "beta"]
    x, old, bias, gain = integers(2, 3, 16), integers(2, 3, 24), integers(24), np.full((), 2, np.float32)
    expected = 2 * x @ B.T + 3 * old + bias
    layer = kernel.bind(B=B, bias=bias, gain=gain)
    np.testing.assert_array_equal(layer(x, old, 3), expected)
    assert layer(x, beta=3.0, C=old, out=old) is old
    np.testing.assert_array_equal(old, expected)
    with pytest.raises(TypeError, match="beta must be a number"):
        layer(x, old, "3")


def test_a_strided_tensor_may_be_a_view() -> None:
    x = integers(2, 3, 40)[..., 8:24]
    np.testing.assert_array_equal(Kernel([small(a="strided")])(x, B), x @ B.T)
    with pytest.raises(ValueError, match="A must have evenly spaced rows"):
        Kernel([small(a="strided")])(x[:, :2], B)


def test_a_batch_of_one_may_be_left_out() -> None:
    text = small().replace("[m", "[b, m").replace("[n", "[b, n") + "size b = 2 dynamic\nbind(b, blockIdx.y)\n"
    x, weights = integers(3, 5, 16), integers(3, 24, 16)
    np.testing.assert_array_equal(Kernel([text])(x, weights), x @ weights.swapaxes(1, 2))
    np.testing.assert_array_equal(Kernel([text])(x, B), x @ B.T)


def test_tensor_cores_and_tma_run_on_the_callers_data() -> None:
    sizes = {"m": 24, "n": 64, "k": 128}
    path = ROOT / "samples" / "hopper_persistent.tw"
    kernel = tilewright.Schedule(path, sizes=sizes, dtype="bf16", layout="nt").kernel()
    x, weights = integers(24, 128), integers(64, 128)
    result = kernel(x.astype(ml_dtypes.bfloat16), weights.astype(ml_dtypes.bfloat16))
    np.testing.assert_array_equal(result, (x @ weights.T).astype(ml_dtypes.bfloat16))
    shifted = np.zeros(24 * 128 + 1, ml_dtypes.bfloat16)[1:].reshape(24, 128)
    with pytest.raises(ValueError, match="the address of A must be a multiple of 16"):
        kernel(shifted, weights.astype(ml_dtypes.bfloat16))


def test_four_bit_weights_are_bytes_with_a_scale_for_each_block() -> None:
    kernel = tilewright.Schedule(small(), problem="w4a16", sizes={"k": 130}).kernel()
    codes, scale, x = (integers(24, 130) + 8).astype(np.uint8), integers(24, 2), integers(2, 3, 130)
    packed = codes[:, 0::2] | codes[:, 1::2] << 4
    result = kernel(x.astype(ml_dtypes.bfloat16), packed, scale.astype(ml_dtypes.bfloat16))
    expected = x @ ((codes - 8.0) * scale.repeat(128, 1)[:, :130]).T
    np.testing.assert_array_equal(result, expected.astype(ml_dtypes.bfloat16))
    with pytest.raises(ValueError, match=r"B\[n, k/2\] has the shape \[24, 130\]"):
        kernel.bind(B=codes)
    with pytest.raises(ValueError, match=r"scale\[n, k/128\] has the shape \[24, 1\]"):
        kernel.bind(scale=np.ones((24, 1), ml_dtypes.bfloat16))


class Foreign:
    def __init__(self, array: np.ndarray) -> None:
        self._array = array

    def __dlpack__(self, **options: object) -> object:
        return self._array.__dlpack__(**options)


def test_other_arrays_come_through_dlpack() -> None:
    x, out = integers(3, 16), np.empty((3, 24), np.float32)
    Kernel([small()])(Foreign(x), Foreign(B), out=Foreign(out))
    np.testing.assert_array_equal(out, x @ B.T)
    with pytest.raises(TypeError, match="pass out="):
        Kernel([small()])(Foreign(x), B)


def test_an_error_names_the_tensor() -> None:
    kernel, x = Kernel([small(m="5 dynamic max 8")]), integers(3, 16)
    with pytest.raises(TypeError, match="B must be float32, not float16"):
        kernel.bind(B=B.astype(np.float16))
    with pytest.raises(TypeError, match="A must be a tensor"):
        kernel(x.tolist(), B)
    with pytest.raises(
        ValueError, match=r"B\[n, k\] has the shape \[23, 16\], but the kernel is compiled for n = 24"
    ):
        kernel.bind(B=B[1:])
    with pytest.raises(ValueError, match=r"B must have the shape \[n, k\]"):
        kernel(x, B[0])
    with pytest.raises(ValueError, match="A must be contiguous"):
        kernel(np.asfortranarray(x), B)
    with pytest.raises(ValueError, match=r"m is 9, but the kernel takes 0 to 8 \(A is \[9, 16\]"):
        kernel(integers(9, 16), B)
    with pytest.raises(ValueError, match=r"out must have the shape \[3, 24\]"):
        kernel(x, B, out=x)
    with pytest.raises(ValueError, match="out is read-only"):
        kernel(x, B, out=np.frombuffer(bytes(288), np.float32).reshape(3, 24))
    memory = integers(72)
    with pytest.raises(ValueError, match="the result shares memory with A"):
        kernel(memory[:48].reshape(3, 16), B, out=memory.reshape(3, 24))
    with pytest.raises(TypeError, match="W is not an argument; this kernel takes A, B"):
        kernel.bind(W=B)
    with pytest.raises(TypeError, match="takes A, B, but got 1"):
        kernel(x)


def test_a_general_kernel_takes_what_the_others_do_not() -> None:
    layer = Kernel([small(m="2"), small(m="3")]).bind(B=B)
    with pytest.warns(UserWarning, match="no tuned kernel takes this call"):
        np.testing.assert_array_equal(layer(integers(4, 16)), integers(4, 16) @ B.T)


def test_threads_share_a_kernel() -> None:
    layer = Kernel([small()]).bind(B=B)
    inputs = [integers(m, 16) for m in range(1, 9)]
    with ThreadPoolExecutor(4) as pool:
        for x, y in zip(inputs, pool.map(layer, inputs), strict=True):
            np.testing.assert_array_equal(y, x @ B.T)


def test_saving_replaces_the_earlier_kernel_whole(tmp_path: Path) -> None:
    Kernel([small(m="2"), small(m="3")]).save(tmp_path / "layer")
    Kernel([small()], "confirmed").save(tmp_path / "layer")
    assert [file.read_text() for file in (tmp_path / "layer").glob("*.tw")] == [small()]
    loaded = tilewright.load(tmp_path / "layer")
    assert (loaded.schedules, loaded.evidence) == ((small(),), "confirmed")
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(loaded.bind(B=B)))(B), B @ B.T)


def test_what_version_1_stored_opens() -> None:
    kernel = tilewright.load(ROOT / "tests" / "stored" / "kernel_v1")
    assert kernel.evidence == "confirmed"
    assert kernel.measurements and kernel.measurements[0].cublas_us == 120
    np.testing.assert_array_equal(kernel(B, B), B @ B.T)
    assert tilewright.load(ROOT / "tests" / "stored" / "v1" / "export.cu").arguments[:2] == ["A", "B"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "has version 2"),
        ({"schedules": ["../other.tw"]}, "no schedule in its folder"),
        ({"schedules": ["gone.tw"]}, r"gone\.tw"),
        ({"schedules": 3}, "is damaged"),
        ({"schedules": []}, "holds no schedules"),
    ],
)
def test_a_damaged_folder_is_refused(change: dict[str, object], message: str, tmp_path: Path) -> None:
    Kernel([small()]).save(tmp_path)
    manifest = tmp_path / "kernel.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    with pytest.raises(tilewright.RefusedError, match=message):
        tilewright.load(tmp_path)
