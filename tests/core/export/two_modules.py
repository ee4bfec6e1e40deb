"""Imports the gemm.py of two folders over a stand-in for PyTorch, and builds them with a stand-in for nvcc.

scripts/check_torch_export.py does the like with the real ones, on a GPU host.
"""

from __future__ import annotations

import ast
import importlib.util
import os
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from types import ModuleType, SimpleNamespace
from unittest import mock

operators = SimpleNamespace()


class Operator:
    """As in PyTorch, a call finds its operator by name, and the last to take a name has it."""

    def __init__(self, name: str, function: object) -> None:
        self.name = name
        setattr(operators, name, function)

    def resolve(self) -> object:
        return getattr(operators, self.name)

    def register_fake(self, fake: object) -> object:
        return fake


def custom_op(name: str, mutates_args: tuple[()]) -> Callable[[object], Operator]:
    return lambda function: Operator(name.split("::")[1], function)


def load(folder: Path, module: ModuleType | None = None) -> ModuleType:
    specification = importlib.util.spec_from_file_location("gemm", folder / "gemm.py")
    assert specification is not None and specification.loader is not None
    module = module or importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return module


def check_names(folders: list[Path]) -> ModuleType:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        first, second = map(load, folders)
    assert ["belongs to another module" in str(warning.message) for warning in caught] == [True]
    assert first.matmul.resolve().__globals__ is vars(first)
    assert second.matmul.resolve().__globals__ is vars(second)
    before = operators.gemm
    assert before.__globals__ is vars(first)
    load(folders[0], first)
    assert operators.gemm is not before, "a reload takes the short name again"
    return second


def check_cache(module: ModuleType, folder: Path) -> None:
    nvcc = folder / "nvcc"
    nvcc.write_text(
        '#!/bin/sh\nif [ "$1" = --version ]; then echo "$RELEASE"; else echo "$1" >kernel.so; fi\n'
    )
    nvcc.chmod(0o755)
    os.environ.update(XDG_CACHE_HOME=str(folder), RELEASE="12.8")
    with mock.patch.object(module, "_find_nvcc", return_value=str(nvcc)):
        hopper = module._build((9, 0))
        assert module._build((9, 0)) == hopper
        assert "code=sm_90a" in hopper.read_text()
        assert module._build((8, 9)).read_text().endswith("code=sm_89\n")
        with mock.patch("platform.machine", return_value="another"):
            assert module._build((9, 0)) != hopper
    with mock.patch.object(module, "_find_nvcc", return_value=None):
        assert module._build((9, 0)) == hopper, "what was built needs no nvcc"
    os.environ["RELEASE"] = "13.0"
    with mock.patch.object(module, "_find_nvcc", return_value=str(nvcc)):
        assert module._build((9, 0)) != hopper


def check_python_3_8(path: Path) -> None:
    for node in ast.walk(ast.parse(path.read_text(), feature_version=(3, 8))):
        assert not isinstance(node, ast.BitOr), "X | None needs 3.10"
        assert getattr(node, "arg", "") != "strict", "zip's strict needs 3.10"
        assert getattr(node, "attr", "") not in ("removeprefix", "removesuffix", "cache"), "these need 3.9"
        if isinstance(node, ast.Subscript):
            assert getattr(node.value, "id", "") not in ("list", "dict", "tuple"), "list[int] needs 3.9"


def main() -> None:
    library, ops = SimpleNamespace(custom_op=custom_op), SimpleNamespace(tilewright=operators)
    sys.modules["torch"] = mock.Mock(Tensor=object, dtype=object, library=library, ops=ops)
    folders = [Path(argument) for argument in sys.argv[1:]]
    check_python_3_8(folders[0] / "gemm.py")
    check_cache(check_names(folders), folders[1])


if __name__ == "__main__":
    main()
