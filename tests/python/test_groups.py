"""Problems with groups. The simulator runs the kernels."""

from pathlib import Path

import numpy as np
import pytest
from schedules import STEPS, small

import tilewright
from tilewright import Kernel, Schedule

EXPERTS = f"""\
tensor A[m, k] f32
tensor B[b, n, k] f32 constant
tensor C[m, n] f32
tensor ends[b] i32
group m by ends
compute C = A @ B
size b = 3
size m = 12 dynamic
size n = 6
size k = 4
{STEPS}"""


def test_each_row_meets_its_own_weights_and_later_rows_are_left() -> None:
    random = np.random.default_rng(1)
    x, weights = (random.integers(-4, 5, shape).astype(np.float32) for shape in ((11, 4), (3, 6, 4)))
    layer, out = Kernel([EXPERTS]).bind(B=weights), np.full((11, 6), 7, np.float32)
    layer(x, np.array([9, 9, 10], np.int32), out=out)
    np.testing.assert_array_equal(out, [*x[:9] @ weights[0].T, weights[2] @ x[9], [7] * 6])
    with pytest.raises(TypeError, match="ends must be int32, not int64"):
        layer(x, np.array([9, 9, 10]))
    with pytest.raises(ValueError, match=r"ends\[b\] has the shape \[2\]"):
        layer(x, np.array([9, 9], np.int32))


def test_a_routing_is_counts_words_or_a_file(tmp_path: Path) -> None:
    counted = Schedule(EXPERTS, routing=np.array([5, 0, 3, 1]))
    assert (counted.sizes["b"], counted.sizes["m"]) == (4, 9)
    assert "group m by ends counts 5, 0, 3, 1" in counted.text
    assert counted.check(on="sim")
    assert "group m by ends skew 1.5" in Schedule(EXPERTS, routing="skew=1.5").text
    (path := tmp_path / "counts.txt").write_text("5\n0\n3\n1\n")
    assert Schedule(EXPERTS, routing=path).text == counted.text
    with pytest.raises(ValueError, match="routing needs a problem with groups"):
        Schedule(small(), routing="skew=1")


def test_a_search_takes_a_routing() -> None:
    with pytest.warns(UserWarning, match="estimate"):
        kernel = tilewright.tune(schedules=[EXPERTS], routing=[40, 2], seconds=2)
    assert "counts 40, 2" in kernel.schedules[0]
