"""Random inputs for the problems of samples/problems, and what each should give."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import torch

Tensors = dict[str, torch.Tensor]  # All but C, as declared and in that order.
BLOCK = 128
_E2M1 = (0, 0.5, 1, 1.5, 2, 3, 4, 6, 0, -0.5, -1, -1.5, -2, -3, -4, -6)


class Row(NamedTuple):
    name: str
    problem: str
    b: int
    m: int
    n: int
    k: int
    schedule: Path | None = None


class Problem(NamedTuple):
    draw: Callable[[Row], Tensors]
    reference: Callable[[Tensors], torch.Tensor]
    result: torch.dtype = torch.bfloat16
    tolerance: float = 1e-2  # Of the error's norm over the result's. Rounding to bf16 alone costs 2e-3.


def blocks(size: int, block: int = BLOCK) -> int:
    return -(-size // block)


def _normal(dtype: torch.dtype, *shape: int) -> torch.Tensor:
    drawn = torch.float32 if dtype == torch.float32 else torch.bfloat16
    return torch.randn(shape, dtype=drawn).to(dtype)


def _scales(*shape: int) -> torch.Tensor:
    return torch.empty(shape).uniform_(0.5, 1.5)


def _operands(row: Row, dtype: torch.dtype, *experts: int) -> Tensors:
    return {"A": _normal(dtype, row.m, row.k), "B": _normal(dtype, *experts, row.n, row.k)}


def _ends(row: Row) -> torch.Tensor:
    """Each row goes to any expert with the same chance."""
    return torch.randint(row.b, (row.m,)).bincount(minlength=row.b).cumsum(0).int()


def counts_of(ends: torch.Tensor) -> list[int]:
    return [int(count) for count in ends.diff(prepend=ends.new_zeros(1)).tolist()]


def nibbles(packed: torch.Tensor) -> torch.Tensor:
    return torch.stack([packed & 15, packed >> 4], -1).flatten(-2)


def _scaled(values: torch.Tensor, scale: torch.Tensor, rows: int = 1, columns: int = BLOCK) -> torch.Tensor:
    whole = scale.float().repeat_interleave(rows, 0).repeat_interleave(columns, 1)
    return values.float() * whole[: values.shape[0], : values.shape[1]]


def _draw_fp8_row(row: Row) -> Tensors:
    return _operands(row, torch.float8_e4m3fn) | {"a_scale": _scales(row.m), "b_scale": _scales(row.n)}


def _draw_int8_row(row: Row) -> Tensors:
    a, b = (torch.randint(-127, 128, (rows, row.k), dtype=torch.int8) for rows in (row.m, row.n))
    return {"A": a, "B": b, "a_scale": _scales(row.m), "b_scale": _scales(row.n)}


def _row_scaled(t: Tensors) -> torch.Tensor:
    return t["A"].float() @ t["B"].float().T * t["a_scale"][:, None] * t["b_scale"]


def _draw_fp8_block(row: Row, *experts: int) -> Tensors:
    depth = blocks(row.k)
    scales = {"a_scale": _scales(depth, row.m), "b_scale": _scales(*experts, blocks(row.n), depth)}
    return _operands(row, torch.float8_e4m3fn, *experts) | scales


def _draw_nibbles(row: Row, scale: torch.Tensor) -> Tensors:
    weights = torch.randint(256, (row.n, row.k // 2), dtype=torch.uint8)
    return {"A": _normal(torch.bfloat16, row.m, row.k), "B": weights, "scale": scale}


def _mxfp4(t: Tensors) -> torch.Tensor:
    values = torch.tensor(_E2M1)[nibbles(t["B"]).int()]
    return t["A"].float() @ _scaled(values, (t["scale"].float() - 127).exp2(), columns=32).T


def _draw_gated(row: Row) -> Tensors:
    gate, up = (_normal(torch.bfloat16, row.n, row.k) / row.k**0.5 for _ in range(2))
    return {"A": _normal(torch.bfloat16, row.m, row.k), "B": gate, "U": up}


def _gated(t: Tensors) -> torch.Tensor:
    x = t["A"].float()
    return torch.nn.functional.silu(x @ t["B"].float().T) * (x @ t["U"].float().T)


def _by_expert(x: torch.Tensor, ends: torch.Tensor, weights: Callable[[int], torch.Tensor]) -> torch.Tensor:
    return torch.cat([rows @ weights(i).T for i, rows in enumerate(x.split(counts_of(ends)))])


def _draw_f32(row: Row) -> Tensors:
    return {
        "A": _normal(torch.float32, row.b, row.m, row.k),
        "B": _normal(torch.float32, row.b, row.n, row.k),
    }


PROBLEMS = {
    "fp8_row": Problem(_draw_fp8_row, _row_scaled),
    "int8_row": Problem(_draw_int8_row, _row_scaled),
    "fp8_block": Problem(
        _draw_fp8_block, lambda t: _scaled(t["A"], t["a_scale"].T) @ _scaled(t["B"], t["b_scale"], BLOCK).T
    ),
    "w4a16": Problem(
        lambda row: _draw_nibbles(row, _scales(row.n, blocks(row.k)).bfloat16()),
        lambda t: t["A"].float() @ _scaled(nibbles(t["B"]).float() - 8, t["scale"]).T,
    ),
    "mxfp4": Problem(
        lambda row: _draw_nibbles(
            row, torch.randint(124, 128, (row.n, blocks(row.k, 32)), dtype=torch.uint8)
        ),
        _mxfp4,
    ),
    "gated": Problem(_draw_gated, _gated),
    "moe": Problem(
        lambda row: _operands(row, torch.bfloat16, row.b) | {"ends": _ends(row)},
        lambda t: _by_expert(t["A"].float(), t["ends"], lambda i: t["B"][i].float()),
    ),
    "moe_fp8_block": Problem(
        lambda row: _draw_fp8_block(row, row.b) | {"ends": _ends(row)},
        lambda t: _by_expert(
            _scaled(t["A"], t["a_scale"].T), t["ends"], lambda i: _scaled(t["B"][i], t["b_scale"][i], BLOCK)
        ),
    ),
    "tf32x3": Problem(_draw_f32, lambda t: t["A"].double() @ t["B"].double().mT, torch.float32, 1e-5),
}


def draw(row: Row) -> tuple[Tensors, torch.Tensor]:
    """The same in every run: the inputs, and the result in f32 or better."""
    torch.manual_seed(1)
    with torch.device("cuda"):
        tensors = PROBLEMS[row.problem].draw(row)
        return tensors, PROBLEMS[row.problem].reference(tensors)
