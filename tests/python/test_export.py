"""The module of `export --torch`, with a stand-in for its library. scripts/check_torch_export.py runs it."""

import importlib.util
import subprocess
import sys
from pathlib import Path
from types import ModuleType
from unittest import mock

import pytest
from schedules import small

pytest.importorskip("torch")
import torch
from torch._subclasses import FakeTensorMode


def exported(schedule: str, tmp_path: Path) -> ModuleType:
    (tmp_path / "gemm.tw").write_text(schedule)
    command = [sys.executable, "-m", "tilewright", "export", "gemm.tw", "--torch", "-o", "gemm.py"]
    subprocess.run(command, cwd=tmp_path, check=True)
    specification = importlib.util.spec_from_file_location("gemm", tmp_path / "gemm.py")
    assert specification is not None and specification.loader is not None
    # torch.compile must not need to import it by name.
    module = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return module


def test_it_plans_a_shape_once_and_stays_an_operator(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    module = exported(small("alpha * (A @ B)", "scalar alpha = 1", a="strided"), tmp_path)
    a, b = torch.empty(3, 20, device="meta")[:, :16], torch.empty(24, 16, device="meta")

    compiled = torch.compile(lambda x: module.matmul(x, b, 2.0), fullgraph=True, backend="aot_eager")
    assert compiled(a).shape == module.matmul(a, B=b, alpha_value=2.0).shape == (3, 24)
    with FakeTensorMode():
        assert module.matmul(torch.empty(5, 16, device="cuda"), torch.empty(24, 16, device="cuda"), 1).is_cuda

    library = mock.Mock(**{"gemm.return_value": 0, "gemm_workspace_bytes.return_value": 0})
    monkeypatch.setattr(module, "_library", lambda device: library)
    monkeypatch.setattr(torch._C, "_cuda_getDevice", lambda: None, raising=False)
    monkeypatch.setattr(torch._C, "_cuda_getCurrentRawStream", lambda device: 7, raising=False)
    for _ in range(2):
        module._run([a, b, None], [2.0])
    assert library.gemm.call_args.args[3:] == (2.0, 20, 1, 3, 24, 16, None, 7)
    assert library.gemm_workspace_bytes.call_count == 1
    with pytest.raises(ValueError, match="B has k = 15, but an earlier tensor has 16"):
        module._run([a, b[:, 1:], None], [2.0])


@pytest.mark.filterwarnings("ignore:.*belongs to another module")
def test_further_results_come_in_a_tuple(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    further = "tensor D[n, m] f16\ntensor U[n, k] f32\ncompute D = A @ U"
    module = exported(small("silu(A @ B) * (A @ U)", further), tmp_path)
    a, b = torch.empty(3, 16, device="meta"), torch.empty(24, 16, device="meta")
    library = mock.Mock(**{"gemm.return_value": 0, "gemm_workspace_bytes.return_value": 0})
    monkeypatch.setattr(module, "_library", lambda device: library)
    monkeypatch.setattr(torch._C, "_cuda_getDevice", lambda: None, raising=False)
    monkeypatch.setattr(torch._C, "_cuda_getCurrentRawStream", lambda device: 7, raising=False)
    compiled = torch.compile(lambda x: module.matmul(x, b, b), fullgraph=True, backend="aot_eager")
    for c, d in (compiled(a), module.bind(B=b, U=b)(a), module._run([a, b, None, None, b], [])):
        assert (c.shape, d.shape, d.dtype) == ((3, 24), (24, 3), torch.float16)
    assert library.gemm.call_args.args[5:] == (1, 3, 24, 16, None, 7)


@pytest.mark.filterwarnings("ignore:.*belongs to another module")
def test_bind_packs_once_and_calls_the_packed_launcher(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    schedule = small("A @ (B * scale)", "tensor scale[n, k/8] f32 constant") + "pack_constants()\n"
    module = exported(schedule, tmp_path)
    library = mock.Mock(**{"gemm_pack.return_value": 0, "gemm_packed.return_value": 0})
    library.gemm_packed_workspace_bytes.return_value = 0
    library.gemm_packed_bytes.side_effect = lambda tensor, *sizes: 192 if tensor == 3 else 0
    monkeypatch.setattr(module, "_library", lambda device: library)
    monkeypatch.setattr(torch._C, "_cuda_getDevice", lambda: None, raising=False)
    monkeypatch.setattr(torch._C, "_cuda_getCurrentRawStream", lambda device: 7, raising=False)
    a, b, scale = (torch.empty(shape, device="meta") for shape in ((3, 16), (24, 16), (24, 2)))
    with pytest.raises(TypeError, match="needs B, scale"):
        module.bind(B=b)
    with mock.patch.object(module.torch, "cuda", mock.MagicMock()):
        layer = module.bind(B=b, scale=scale)

    compiled = torch.compile(lambda x: layer(x + 1), fullgraph=True, backend="aot_eager")
    assert compiled(a).shape == layer(a).shape == (3, 24)
    monkeypatch.setattr(module, "_is_plain_call", lambda operands: True)
    assert layer(a).shape == layer(a).shape == (3, 24)
    assert library.gemm_packed.call_args.args[4:] == (1, 3, 24, 16, None, 7)
    assert (library.gemm_pack.call_count, library.gemm_packed.call_count, library.gemm.call_count) == (
        1,
        2,
        0,
    )
    with pytest.raises(ValueError, match="B has k = 16, but an earlier tensor has 15"):
        layer(a[:, 1:])
