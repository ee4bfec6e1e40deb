"""Turns one quantised layer of a checkpoint into the tensors of a problem. It needs PyTorch.

The parameters have the checkpoint's own names, so `from_gptq(**tensors_of_one_layer)` works. No value is
rounded unless `dtype` asks for it.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from tilewright.errors import RefusedError

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True)
class Weights:
    """For `tune(w.problem, n=w.n, k=w.k, m=...).bind(**w.tensors)`."""

    problem: str  # A built-in problem's name, or a problem's text.
    n: int
    k: int
    tensors: dict[str, torch.Tensor]


def _expect(name: str, tensor: torch.Tensor, dtypes: str, *shape: int | None) -> None:
    """`dtypes` has spaces between them, and None in the shape is any extent."""
    dtype = str(tensor.dtype).removeprefix("torch.")
    if dtype not in dtypes.split():
        raise TypeError(f"{name} must be {' or '.join(dtypes.split())}, not {dtype}")
    if tensor.dim() != len(shape) or any(
        want not in (None, have) for want, have in zip(shape, tensor.shape, strict=True)
    ):
        wanted = ", ".join("any" if extent is None else str(extent) for extent in shape)
        raise RefusedError(f"{name} must have the shape [{wanted}], not {list(tensor.shape)}")
    if tensor.numel() == 0:
        raise RefusedError(f"{name} is empty")


def _refuse_others(format_name: str, others: dict[str, torch.Tensor]) -> None:
    if others:
        raise RefusedError(f"a {format_name} layer with {min(others)} has no problem here")


def _blocks(size: int, block: int) -> int:
    return -(-size // block)


def _nibbles(words: torch.Tensor) -> torch.Tensor:
    """Eight for each int32 along the last axis, the lowest first."""
    import torch

    pairs = words.contiguous().view(torch.uint8)
    return torch.stack([pairs & 15, pairs >> 4], -1).flatten(-2)


def _group_size(k: int, groups: int, given: int | None) -> int:
    if groups == 1:
        return k
    size = given or k // groups
    # A short last group would pass for whole groups of another size.
    if size < 1 or _blocks(k, size) != groups or (given is None and size.bit_count() != 1):
        raise RefusedError(f"{groups} scales do not fit k = {k}; give the checkpoint's group_size")
    return size


def _refuse_activation_order(name: str, groups: torch.Tensor | None, k: int, size: int) -> None:
    import torch

    if groups is not None and not torch.equal(groups.long(), torch.arange(k, device=groups.device) // size):
        raise RefusedError(f"{name} permutes k (activation order, or desc_act), which has no problem here")


def _four_bit(
    values: torch.Tensor,
    scales: torch.Tensor,
    zeros: torch.Tensor | None,
    group: int,
    dtype: torch.dtype | None,
) -> Weights:
    """From values[n, k], scales[n, k/group] and zero points like those, which are 8 if there are none."""
    import torch

    n, k = values.shape
    kind = {torch.bfloat16: "bf16", torch.float16: "f16"}.get(dtype or scales.dtype)
    if kind is None:
        raise TypeError(
            f"the scales would be {dtype or scales.dtype}; give dtype=torch.bfloat16 or torch.float16"
        )
    values = torch.nn.functional.pad(values, (0, k % 2))
    tensors = {
        "B": (values[:, 0::2] | values[:, 1::2] << 4).contiguous(),
        "scale": scales.to(dtype or scales.dtype).contiguous(),
    }
    if zeros is not None and bool((zeros != 8).any()):
        tensors["zero"] = zeros.to(tensors["scale"].dtype).contiguous()
    if (kind, group) == ("bf16", 128) and "zero" not in tensors:
        return Weights("w4a16", n, k, tensors)
    lines = [f"tensor A[m, k] {kind}", "tensor B[n, k] u4 constant", f"tensor C[m, n] {kind}"]
    lines += [f"tensor {name}[n, k/{group}] {kind} constant" for name in tensors if name != "B"]
    lines.append(f"compute C = A @ ((B - {'zero' if 'zero' in tensors else 8}) * scale)")
    return Weights("\n".join(lines) + "\n", n, k, tensors)


_FLOATS = "float16 bfloat16 float32"


def from_gptq(
    qweight: torch.Tensor,
    scales: torch.Tensor,
    qzeros: torch.Tensor,
    g_idx: torch.Tensor | None = None,
    *,
    checkpoint_format: str = "gptq",
    group_size: int | None = None,
    dtype: torch.dtype | None = None,
    **others: torch.Tensor,
) -> Weights:
    """4-bit GPTQ. The `checkpoint_format` "gptq" stores each zero point less 1, unlike "gptq_v2"."""
    _refuse_others("GPTQ", others)
    if checkpoint_format not in ("gptq", "gptq_v2"):
        raise RefusedError(f"the GPTQ checkpoint format {checkpoint_format!r} is unknown")
    _expect("qweight", qweight, "int32", None, None)
    k, n = 8 * qweight.shape[0], qweight.shape[1]
    _expect("scales", scales, _FLOATS, None, n)
    _expect("qzeros", qzeros, "int32", scales.shape[0], None)
    if qzeros.shape[1] != _blocks(n, 8):
        raise RefusedError(
            f"this is {round(32 * qzeros.shape[1] / n)}-bit GPTQ; only 4 bits have a problem here"
        )
    group = _group_size(k, scales.shape[0], group_size)
    _refuse_activation_order("g_idx", g_idx, k, group)
    zeros = (_nibbles(qzeros)[:, :n] + int(checkpoint_format == "gptq")) & 15
    return _four_bit(_nibbles(qweight.T), scales.T, zeros.T, group, dtype)


def from_awq(
    qweight: torch.Tensor,
    scales: torch.Tensor,
    qzeros: torch.Tensor,
    *,
    group_size: int | None = None,
    dtype: torch.dtype | None = None,
    **others: torch.Tensor,
) -> Weights:
    """4-bit AWQ, in its usual version, "gemm"."""
    _refuse_others("AWQ", others)
    _expect("scales", scales, _FLOATS, None, None)
    groups, n = scales.shape
    if qweight.dim() != 2 or 8 * qweight.shape[1] != n:
        raise RefusedError(
            f"qweight is {list(qweight.shape)} and scales {list(scales.shape)}, so this is not "
            "4-bit AWQ of the version gemm; gemv, gemv_fast and marlin are not read"
        )
    _expect("qweight", qweight, "int32", None, n // 8)
    _expect("qzeros", qzeros, "int32", groups, n // 8)

    def columns(words: torch.Tensor) -> torch.Tensor:
        """A word holds the columns 0, 2, 4, 6, 1, 3, 5, 7."""
        return _nibbles(words).unflatten(1, (-1, 2, 4)).transpose(2, 3).flatten(1).T

    group = _group_size(qweight.shape[0], groups, group_size)
    return _four_bit(columns(qweight), scales.T, columns(qzeros), group, dtype)


def from_mxfp4(blocks: torch.Tensor, scales: torch.Tensor) -> Weights:
    """One expert of gpt-oss: `blocks` is [n, k/32, 16] and `scales` [n, k/32], both uint8."""
    import torch

    if blocks.dim() == 4:
        raise RefusedError("blocks holds several experts; pass one, as blocks[i] and scales[i]")
    _expect("blocks", blocks, "uint8", None, None, 16)
    n, groups = blocks.shape[:2]
    _expect("scales", scales, "uint8 float8_e8m0fnu", n, groups)
    tensors = {"B": blocks.flatten(1).contiguous(), "scale": scales.contiguous().view(torch.float8_e8m0fnu)}
    return Weights("mxfp4", n, 32 * groups, tensors)


def from_block_fp8(weight: torch.Tensor, weight_scale_inv: torch.Tensor, **others: torch.Tensor) -> Weights:
    """FP8 in blocks of 128 by 128, as in DeepSeek-V3. Despite its name, the scale multiplies."""
    _refuse_others("block-FP8", others)
    _expect("weight", weight, "float8_e4m3fn", None, None)
    n, k = weight.shape
    if weight_scale_inv.shape != (_blocks(n, 128), _blocks(k, 128)):
        raise RefusedError(
            f"the weight is {[n, k]} and its scales {list(weight_scale_inv.shape)}; "
            "only blocks of 128 by 128 have a problem here"
        )
    _expect("the scales", weight_scale_inv, _FLOATS + " float8_e8m0fnu", None, None)
    return Weights(
        "fp8_block", n, k, {"B": weight.contiguous(), "b_scale": weight_scale_inv.float().contiguous()}
    )


def _eight_bit(weight: torch.Tensor, scale: torch.Tensor) -> Weights:
    _expect("weight", weight, "float8_e4m3fn int8", None, None)
    n, k = weight.shape
    if scale.numel() != 1 and scale.shape not in ((n,), (n, 1)):
        if weight.dtype.is_floating_point:
            return from_block_fp8(weight, scale)
        raise RefusedError("int8 weights with several scales along k have no problem here")
    tensors = {"B": weight.contiguous(), "b_scale": scale.float().flatten().expand(n).contiguous()}
    return Weights("fp8_row" if weight.dtype.is_floating_point else "int8_row", n, k, tensors)


def from_compressed_tensors(
    *,
    weight_scale: torch.Tensor,
    weight: torch.Tensor | None = None,
    weight_packed: torch.Tensor | None = None,
    weight_shape: torch.Tensor | None = None,
    weight_zero_point: torch.Tensor | None = None,
    weight_g_idx: torch.Tensor | None = None,
    group_size: int | None = None,
    dtype: torch.dtype | None = None,
    **others: torch.Tensor,
) -> Weights:
    """Packed 4-bit integers, MXFP4, or FP8 and int8 scaled by tensor, channel or block."""
    import torch

    if "weight_global_scale" in others:
        raise RefusedError("this is NVFP4, which has no problem here")
    _refuse_others("compressed-tensors", others)
    if weight_packed is None:
        if weight is None:
            raise TypeError("give weight or weight_packed")
        if weight_zero_point is not None and bool(weight_zero_point.float().any()):
            raise RefusedError("8-bit weights with a weight_zero_point have no problem here")
        return _eight_bit(weight, weight_scale)
    if weight_packed.dtype == torch.uint8:
        _expect("weight_scale", weight_scale, "uint8 float8_e8m0fnu", None, None)
        _expect("weight_packed", weight_packed, "uint8", weight_scale.shape[0], 16 * weight_scale.shape[1])
        return from_mxfp4(weight_packed.unflatten(1, (-1, 16)), weight_scale)
    if weight_shape is None:
        raise TypeError("packed integers need their weight_shape, which tells 4 bits from 8")
    n, k = map(int, weight_shape)
    _expect("weight_packed", weight_packed, "int32", n, None)
    if weight_packed.shape[1] != _blocks(k, 8):
        bits = round(32 * weight_packed.shape[1] / k)
        raise RefusedError(f"weight_packed holds {bits}-bit integers; only 4 bits have a problem here")
    _expect("weight_scale", weight_scale, _FLOATS, n, None)
    group = _group_size(k, weight_scale.shape[1], group_size)
    _refuse_activation_order("weight_g_idx", weight_g_idx, k, group)
    zeros = None
    if weight_zero_point is not None:
        _expect("weight_zero_point", weight_zero_point, "int32", _blocks(n, 8), weight_scale.shape[1])
        zeros = _nibbles(weight_zero_point.T)[:, :n].T
    return _four_bit(_nibbles(weight_packed)[:, :k], weight_scale, zeros, group, dtype)
