"""The helpers against each format's own library. A test is skipped if its library is not installed."""

import importlib.util
from pathlib import Path
from types import ModuleType

import pytest
from schedules import small

from tilewright import RefusedError, Schedule, weights

pytest.importorskip("torch")
import torch

N, K = 64, 256
E2M1 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])


def drawn(high: int, *shape: int, dtype: torch.dtype = torch.int32) -> torch.Tensor:
    return torch.randint(high, shape, generator=torch.Generator().manual_seed(high + sum(shape)), dtype=dtype)


def scales_of(*shape: int, dtype: torch.dtype = torch.float16) -> torch.Tensor:
    """Their products with four bits are exact."""
    return ((drawn(7, *shape) + 1) / 64).to(dtype)


def dense(converted: weights.Weights) -> torch.Tensor:
    """B as the problem's formula reads it."""
    tensors = converted.tensors
    assert all(tensor.is_contiguous() for tensor in tensors.values())
    codes = torch.stack([tensors["B"] % 16, tensors["B"] // 16], -1).flatten(1).long()
    group = converted.k // tensors["scale"].shape[1]
    spread = {name: tensors[name].float().repeat_interleave(group, 1) for name in tensors if name != "B"}
    return (E2M1[codes] if converted.problem == "mxfp4" else codes - spread.get("zero", 8)) * spread["scale"]


def file_of(package: str, path: str) -> ModuleType:
    """These packages import only beside the versions of transformers that they were made for."""
    found = importlib.util.find_spec(package)
    origin = found.origin if found else None
    if origin is None:
        pytest.skip(f"{package} is not installed")
    specification = importlib.util.spec_from_file_location("part", Path(str(origin)).parent / path)
    assert specification is not None and specification.loader is not None
    module = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return module


def test_gptq_as_auto_gptq_packs_it() -> None:
    layer = file_of("auto_gptq", "nn_modules/qlinear/qlinear_cuda_old.py").QuantLinear(
        4, 64, K, N, bias=False
    )
    scales, zeros = scales_of(N, K // 64), drawn(15, N, K // 64) + 1
    linear = torch.nn.Linear(K, N, bias=False)
    linear.weight.data = (
        drawn(16, N, K) - zeros.repeat_interleave(64, 1)
    ) * scales.float().repeat_interleave(64, 1)
    layer.pack(linear, scales, zeros.float(), None)
    converted = weights.from_gptq(**layer.state_dict(), dtype=torch.float16)
    assert torch.equal(dense(converted), linear.weight)
    assert converted.problem.endswith(
        "tensor zero[n, k/64] f16 constant\ncompute C = A @ ((B - zero) * scale)\n"
    )


def test_symmetric_gptq_is_w4a16_only_in_bfloat16() -> None:
    layer = [
        drawn(1 << 31, K // 8, N),
        scales_of(2, N),
        torch.full((2, N // 8), 0x77777777, dtype=torch.int32),
    ]
    assert weights.from_gptq(*layer, dtype=torch.bfloat16).problem == "w4a16"
    assert "k/128] f16 constant\ncompute C = A @ ((B - 8) * scale)" in weights.from_gptq(*layer).problem
    assert bool((weights.from_gptq(*layer, checkpoint_format="gptq_v2").tensors["zero"] == 7).all())


def test_awq_as_autoawq_unpacks_it() -> None:
    packed, zeros, scales = drawn(1 << 31, K, N // 8) * 3, drawn(1 << 31, 2, N // 8) * 3, scales_of(2, N)
    expected = file_of("awq", "utils/packing_utils.py").dequantize_gemm(packed, zeros, scales, 4, 128)
    assert torch.equal(dense(weights.from_awq(packed, scales, zeros)), expected.T.float())


@pytest.mark.parametrize("symmetric", [True, False])
def test_compressed_tensors_as_it_compresses(symmetric: bool) -> None:
    library = pytest.importorskip("compressed_tensors.quantization")
    compressor = pytest.importorskip("compressed_tensors.compressors").PackedQuantizationCompressor
    settings = library.QuantizationArgs(num_bits=4, strategy="group", group_size=128, symmetric=symmetric)
    scheme = library.QuantizationScheme(targets=["Linear"], weights=settings)
    scales = scales_of(N, 2, dtype=torch.bfloat16)
    zeros = ((drawn(16, N, 2) - 8) * (not symmetric)).to(torch.int8)
    weight = (drawn(16, N, K) - 8 - zeros.repeat_interleave(128, 1)) * scales.float().repeat_interleave(
        128, 1
    )
    layer = {"weight": weight, "weight_scale": scales, "weight_zero_point": zeros}
    converted = weights.from_compressed_tensors(**compressor.compress(layer, scheme))
    assert torch.equal(dense(converted), weight)
    assert (converted.problem == "w4a16") == symmetric


def test_mxfp4_as_transformers_unpacks_it() -> None:
    library = pytest.importorskip("transformers.integrations.mxfp4")
    blocks, scales = drawn(256, 2, N, 3, 16, dtype=torch.uint8), drawn(20, 2, N, 3, dtype=torch.uint8) + 117
    expected = library.convert_moe_packed_tensors(blocks, scales, dtype=torch.float32)
    assert torch.equal(dense(weights.from_mxfp4(blocks[1], scales[1])), expected[1].T)


def test_block_fp8_as_compressed_tensors_dequantises_it() -> None:
    library = pytest.importorskip("compressed_tensors.quantization")
    weight, scales = (drawn(16, 256, 384) - 8).to(torch.float8_e4m3fn), scales_of(2, 3, dtype=torch.float32)
    settings = library.QuantizationArgs(
        num_bits=8, type="float", strategy="block", block_structure=[128, 128]
    )
    converted = weights.from_compressed_tensors(weight=weight, weight_scale=scales)
    assert converted.problem == weights.from_block_fp8(weight, scales).problem == "fp8_block"
    spread = converted.tensors["b_scale"].repeat_interleave(128, 0).repeat_interleave(128, 1)
    assert torch.equal(
        converted.tensors["B"].float() * spread, library.dequantize(weight, scales, args=settings)
    )


def test_a_kernel_takes_what_the_helpers_give() -> None:
    awq = weights.from_awq(drawn(1 << 31, K, 3) * 3, scales_of(4, 24), drawn(1 << 31, 4, 3) * 3)
    mxfp4 = weights.from_mxfp4(
        drawn(256, 24, 8, 16, dtype=torch.uint8), drawn(3, 24, 8, dtype=torch.uint8) + 126
    )
    for converted, dtype in ((awq, torch.float16), (mxfp4, torch.bfloat16)):
        kernel = Schedule(small(), problem=converted.problem, sizes={"k": K}).kernel()
        x = drawn(3, 2, K).float() - 1
        assert torch.equal(kernel.bind(**converted.tensors)(x.to(dtype)), (x @ dense(converted).T).to(dtype))

    fp8 = weights.from_block_fp8((drawn(5, 24, K) - 2).to(torch.float8_e4m3fn), scales_of(1, 2))
    layer = Schedule(small(), problem=fp8.problem, sizes={"k": K}).kernel().bind(**fp8.tensors)
    weight = fp8.tensors["B"].float() * fp8.tensors["b_scale"].repeat_interleave(128, 1)
    assert torch.equal(layer(x.to(torch.float8_e4m3fn), torch.ones(2, 2)), (x @ weight.T).bfloat16())


def test_one_scale_serves_every_channel() -> None:
    converted = weights.from_compressed_tensors(
        weight=drawn(9, N, K, dtype=torch.int8), weight_scale=torch.tensor([2.0])
    )
    assert (converted.problem, converted.tensors["b_scale"].tolist()) == ("int8_row", [2] * N)


def test_a_variant_is_refused_by_name() -> None:
    packed, scales, zeros = drawn(9, K // 8, N), scales_of(2, N), drawn(9, 2, N // 8)
    with pytest.raises(RefusedError, match="activation order"):
        weights.from_gptq(packed, scales, zeros, torch.arange(K) % 2)
    with pytest.raises(RefusedError, match="8-bit GPTQ"):
        weights.from_gptq(packed, scales, drawn(9, 2, N // 4))
    with pytest.raises(RefusedError, match="give the checkpoint's group_size"):
        weights.from_gptq(packed[:24], scales, zeros)
    with pytest.raises(RefusedError, match="gemv"):
        weights.from_awq(packed.T, scales.T, zeros)
    with pytest.raises(RefusedError, match="8-bit integers"):
        weights.from_compressed_tensors(
            weight_packed=drawn(9, N, K // 4), weight_scale=scales.T, weight_shape=torch.tensor([N, K])
        )
    with pytest.raises(RefusedError, match="NVFP4"):
        weights.from_compressed_tensors(weight_scale=scales, weight_global_scale=scales)
    with pytest.raises(RefusedError, match="only blocks of 128 by 128"):
        weights.from_block_fp8(packed.to(torch.float8_e4m3fn), scales)
