import signal

import ml_dtypes
import numpy as np
import pytest
from schedules import small

import tilewright


def test_without_a_gpu_the_estimate_runs_on_the_simulator() -> None:
    with pytest.warns(UserWarning, match="neither checked nor timed"):
        kernel = tilewright.tune("linear_residual", m=range(1, 9), n=64, k=128, seconds=2)
    assert kernel.evidence == "estimate"
    assert not kernel.measurements
    random = np.random.default_rng(1)
    x, weights, bias, residual = (
        random.integers(-2, 3, shape) for shape in [(2, 3, 128), (64, 128), 64, (2, 3, 64)]
    )
    layer = kernel.bind(B=weights.astype(ml_dtypes.bfloat16), bias=bias.astype(ml_dtypes.bfloat16))
    result = layer(x.astype(ml_dtypes.bfloat16), residual.astype(ml_dtypes.bfloat16))
    np.testing.assert_array_equal(result.astype(np.int64), x @ weights.T + bias + residual)


@pytest.mark.usefixtures("pretended_gpu")
def test_the_fastest_setting_wins() -> None:
    text = small().replace("8 in 4, 8", "2 in 2, 3").replace("rows", "stages")
    kernel = tilewright.tune(schedules=[text], m=range(7, 8), seconds=5)
    assert kernel.evidence == "confirmed"
    assert tilewright.Schedule(kernel.schedules[0]).knobs["stages"] == 3
    assert kernel.measurements and kernel.measurements[0].speedup == pytest.approx(1.2)


@pytest.mark.usefixtures("pretended_gpu")
def test_ctrl_c_keeps_the_best_so_far(request: pytest.FixtureRequest) -> None:
    # A shell's background jobs start with the signal ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))

    def press_once_something_is_timed(status: str) -> None:
        if "best" in status:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(tilewright.Interrupted) as caught:
        tilewright.tune(dtype="bf16", m=16, n=256, k=256, seconds=120, progress=press_once_something_is_timed)
    assert isinstance(caught.value.result, tilewright.Kernel)
    assert caught.value.result.evidence == "quick"


def test_what_cannot_be_searched_is_refused() -> None:
    with pytest.raises(ValueError, match="there is no problem 'w9a9'"):
        tilewright.tune("w9a9", m=1, n=8, k=8)
    with pytest.raises(ValueError, match="problem:1:") as caught:
        tilewright.tune(
            "tensor A[m, k] f17\ntensor B[n, k] f16\ntensor C[m, n] f16\ncompute C = A @ B", m=1, n=8, k=8
        )
    assert "f17" in caught.value.diagnostics[0].message
    with pytest.raises(ValueError, match="schedule:10:"):
        tilewright.tune(schedules=[small().replace("split(m", "split(q")], m=range(1, 4))
    with pytest.raises(ValueError, match="m and n are both ranges"):
        tilewright.tune(m=range(1, 4), n=range(1, 4), k=8)
    with pytest.raises(ValueError, match="must hold sizes from 1 up"):
        tilewright.tune(m=range(1, 1), n=8, k=8)
    with pytest.raises(ValueError, match="seconds is 0"):
        tilewright.tune(m=1, n=8, k=8, seconds=0)
    with pytest.raises(TypeError, match="needs the size k"):
        tilewright.tune(m=1, n=8)
