"""Our side: a schedule's export, built with nvcc and called as a C program would call it."""

import ctypes
import subprocess
from pathlib import Path

import torch

from serving.peers import Prepared
from serving.problems import PROBLEMS, Row, Tensors

_RESULT = 2  # C's place among a launcher's pointers


def build(cli: str, schedule: Path, library: Path, arch: str) -> Path:
    source = library.with_suffix(".cu")
    gencode = f"-gencode=arch=compute_{arch},code=sm_{arch}"
    commands: list[list[str | Path]] = [
        [cli, "export", schedule, "--name", "gemm", "-o", source],
        ["nvcc", gencode, "-O2", "-shared", "-Xcompiler=-fPIC", "-Xlinker=-Bsymbolic", source, "-o", library],
    ]
    for command in commands:
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise RuntimeError(f"{command[0]} failed on {schedule}: {done.stderr}")
    return library


def _address(tensor: torch.Tensor) -> ctypes.c_void_p:
    return ctypes.c_void_p(tensor.data_ptr())


def _stream() -> ctypes.c_void_p:
    return ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)


def _must(error: int) -> None:
    if error != 0:
        raise RuntimeError(f"the export returned CUDA error {error}")


class Export:
    """Its calls run in turn, so they share a workspace."""

    def __init__(self, path: Path, row: Row) -> None:
        self._library = ctypes.CDLL(str(path))
        self._sizes = [ctypes.c_int64(size) for size in (row.b, row.m, row.n, row.k)]
        self._packs = hasattr(self._library, "gemm_packed")
        self._launcher = "gemm_packed" if self._packs else "gemm"
        self._workspace = self._memory(f"{self._launcher}_workspace_bytes").zero_()

    def _memory(self, size_function: str, *arguments: int) -> torch.Tensor:
        function = getattr(self._library, size_function)
        function.restype = ctypes.c_size_t
        return torch.empty(function(*arguments, *self._sizes), dtype=torch.uint8, device="cuda")

    def _packed(self, place: int, tensor: torch.Tensor) -> torch.Tensor:
        copy = self._memory("gemm_packed_bytes", place)
        _must(self._library.gemm_pack(place, _address(tensor), None, _address(copy), *self._sizes, _stream()))
        return copy if copy.numel() else tensor

    def prepare(self, row: Row, inputs: Tensors) -> Prepared:
        result = inputs["A"].new_empty((*inputs["A"].shape[:-1], row.n), dtype=PROBLEMS[row.problem].result)
        tensors = list(inputs.values())
        tensors.insert(_RESULT, result.fill_(float("nan")))
        if self._packs:
            tensors = [self._packed(place, tensor) for place, tensor in enumerate(tensors)]
        launcher = getattr(self._library, self._launcher)

        def call() -> torch.Tensor:
            _must(launcher(*map(_address, tensors), *self._sizes, _address(self._workspace), _stream()))
            return result

        return Prepared(call)
