"""The libraries that serve these problems. Each gets its weights and rows in the form that it likes best."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch.nn import functional

from serving.problems import BLOCK, Row, Tensors, blocks, counts_of, nibbles

_COLUMNS_A_BLOCK = 1024


class Prepared(NamedTuple):
    call: Callable[[], torch.Tensor]  # Only this is timed.
    rows: torch.Tensor | None = None  # Where C's rows lie in a result that has padding.


Side = Callable[[Row, Tensors], Prepared]


@triton.jit
def _scale_sums(
    sums: tl.tensor, of_rows: tl.tensor, of_columns: tl.tensor, out: tl.tensor, n: int, WIDTH: tl.constexpr
) -> None:
    row, columns = tl.program_id(0).to(tl.int64), tl.program_id(1) * WIDTH + tl.arange(0, WIDTH)
    scale = tl.load(of_rows + row) * tl.load(of_columns + columns, columns < n)
    values = tl.load(sums + row * n + columns, columns < n).to(tl.float32) * scale
    tl.store(out + row * n + columns, values.to(tl.bfloat16), columns < n)


@triton.jit
def _apply_gate(both: tl.tensor, out: tl.tensor, n: int, WIDTH: tl.constexpr) -> None:
    row, columns = tl.program_id(0).to(tl.int64), tl.program_id(1) * WIDTH + tl.arange(0, WIDTH)
    gate = tl.load(both + 2 * row * n + columns, columns < n).to(tl.float32)
    up = tl.load(both + (2 * row + 1) * n + columns, columns < n).to(tl.float32)
    tl.store(out + row * n + columns, (gate * tl.sigmoid(gate) * up).to(tl.bfloat16), columns < n)


def _new_result(*shape: int) -> torch.Tensor:
    return torch.empty(shape, dtype=torch.bfloat16, device="cuda")


def _finished(kernel: triton.JITFunction, row: Row, *inputs: torch.Tensor) -> torch.Tensor:
    out = _new_result(row.m, row.n)
    kernel[row.m, blocks(row.n, _COLUMNS_A_BLOCK)](*inputs, out, row.n, _COLUMNS_A_BLOCK)
    return out


def _cublaslt_fp8_rows(row: Row, t: Tensors) -> Prepared:
    arguments = t["A"], t["B"].T, t["a_scale"].view(-1, 1), t["b_scale"].view(1, -1)
    return Prepared(lambda: torch._scaled_mm(*arguments, out_dtype=torch.bfloat16, use_fast_accum=False))


def _cublaslt_int8(row: Row, t: Tensors) -> Prepared:
    return Prepared(
        lambda: _finished(_scale_sums, row, torch._int_mm(t["A"], t["B"].T), t["a_scale"], t["b_scale"])
    )


def _cublaslt_fp8_blocks(row: Row, t: Tensors) -> Prepared:
    of_a = t["a_scale"].T, functional.ScalingType.BlockWise1x128
    of_b = functional.pad(t["b_scale"], (0, -blocks(row.k) % 4)).T, functional.ScalingType.BlockWise128x128
    return Prepared(lambda: functional.scaled_mm(t["A"], t["B"].T, *of_a, *of_b, output_dtype=torch.bfloat16))


def _deepgemm_fp8(row: Row, t: Tensors) -> Prepared:
    import deep_gemm

    out = _new_result(row.m, row.n)

    def call() -> torch.Tensor:
        deep_gemm.fp8_gemm_nt((t["A"], t["a_scale"].T), (t["B"], t["b_scale"]), out, compiled_dims="nk")
        return out

    return Prepared(call)


def _humming(row: Row, t: Tensors) -> Prepared:
    from humming.layer import HummingLayer

    config: dict[str, object] = {"dtype": "int4", "group_size": BLOCK}
    scale = t["scale"]
    if row.problem == "mxfp4":
        config = {"dtype": "float4e2m1", "group_size": 32, "scale_dtype": "float8e8m0"}
        scale = scale.view(torch.float8_e8m0fnu)
    layer = HummingLayer(row.n, row.k, config, pad_n_to_multiple=BLOCK, torch_dtype=torch.bfloat16).cuda()
    layer.load_from_tensors({"weight": t["B"].view(torch.int32), "weight_scale": scale})
    layer.transform()
    return Prepared(lambda: layer(t["A"]))


def _pytorch_int4(row: Row, t: Tensors) -> Prepared:
    # It wants the first of two elements in the high bits.
    first, second = nibbles(t["B"]).unflatten(-1, (-1, 2)).unbind(-1)
    weights = torch._convert_weight_to_int4pack(first << 4 | second, 8)
    scales_and_zeros = functional.pad(t["scale"].T[..., None], (0, 1)).contiguous()
    return Prepared(lambda: torch._weight_int4pack_mm(t["A"], weights, BLOCK, scales_and_zeros))


def _cublas_gated(row: Row, t: Tensors) -> Prepared:
    stacked = torch.cat([t["B"], t["U"]])
    return Prepared(lambda: _finished(_apply_gate, row, t["A"] @ stacked.T))


def _deepgemm_grouped(masked: bool, row: Row, t: Tensors) -> Prepared:
    """It needs each expert's rows padded to whole tiles; with a mask, all to the same number."""
    import deep_gemm

    counts = torch.tensor(counts_of(t["ends"]), device="cuda")
    room = ((counts.max().expand(row.b) if masked else counts) + BLOCK - 1) // BLOCK * BLOCK
    experts = torch.repeat_interleave(counts)
    places = torch.arange(row.m, device="cuda") + (room.cumsum(0) - room - t["ends"] + counts)[experts]
    total = int(room.sum())
    leading = (row.b, total // row.b) if masked else (total,)

    def padded(x: torch.Tensor) -> torch.Tensor:
        bits = x.contiguous().view(torch.uint8)
        whole = bits.new_zeros(total, bits.shape[1]).index_copy_(0, places, bits)
        return whole.view(x.dtype).view(*leading, -1)

    a, b, out = padded(t["A"]), t["B"], _new_result(*leading, row.n)
    functions = deep_gemm.m_grouped_bf16_gemm_nt_contiguous, deep_gemm.m_grouped_bf16_gemm_nt_masked
    if "a_scale" in t:
        a, b = (a, padded(t["a_scale"].T).mT.contiguous().mT), (b, t["b_scale"])
        functions = deep_gemm.m_grouped_fp8_gemm_nt_contiguous, deep_gemm.fp8_m_grouped_gemm_nt_masked
    labels = experts.new_full((total,), -1).index_copy_(0, places, experts)
    layout = [counts.int(), max(row.m // row.b, 1)] if masked else [labels.int()]

    def call() -> torch.Tensor:
        functions[masked](a, b, out, *layout, compiled_dims="nk")
        return out

    return Prepared(call, places)


_DEEPGEMM_GROUPED: dict[str, Side] = {
    "DeepGEMM, masked": functools.partial(_deepgemm_grouped, True),
    "DeepGEMM, contiguous": functools.partial(_deepgemm_grouped, False),
}
PEERS: dict[str, dict[str, Side]] = {
    "fp8_row": {"cuBLASLt": _cublaslt_fp8_rows},
    "int8_row": {"cuBLASLt and a scaling kernel": _cublaslt_int8},
    "fp8_block": {"cuBLASLt": _cublaslt_fp8_blocks, "DeepGEMM": _deepgemm_fp8},
    "w4a16": {"Humming": _humming, "PyTorch": _pytorch_int4},
    "mxfp4": {"Humming": _humming},
    "gated": {"cuBLAS and a gating kernel": _cublas_gated},
    "moe": {
        "PyTorch": lambda row, t: Prepared(lambda: torch._grouped_mm(t["A"], t["B"].mT, offs=t["ends"])),
        **_DEEPGEMM_GROUPED,
    },
    "moe_fp8_block": _DEEPGEMM_GROUPED,
    "tf32x3": {"cuBLAS f32": lambda row, t: Prepared(lambda: t["A"] @ t["B"].mT)},
}
