#!/usr/bin/env python3
"""On a GPU host, exports schedules with `--torch` and holds each operator to `torch.matmul`.

Each is called eagerly, on a side stream, in a CUDA graph and under torch.compile, is given bad arguments, and
is timed from Python. The schedules must compute a plain C = A @ B, or the problem moe, whose graph is
replayed with other routings.
"""

import argparse
import importlib.util
import json
import subprocess
import tempfile
import timeit
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import ModuleType

import torch


def export(schedule: Path, path: Path) -> dict[str, int]:
    path.parent.mkdir()
    subprocess.run(["tilewright-cli", "export", schedule, "--torch", "-o", path], check=True)
    checked = subprocess.run(
        ["tilewright-cli", "check", schedule, "--json"], check=True, stdout=subprocess.PIPE
    )
    return {axis: json.loads(checked.stdout)[axis] for axis in "bmnk"}


def load(path: Path) -> ModuleType:
    specification = importlib.util.spec_from_file_location(path.stem, path)
    assert specification is not None and specification.loader is not None
    module = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return module


def microseconds(call: Callable[[], object]) -> float:
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    times = []
    for _ in range(5):
        torch.cuda.synchronize()
        start.record()
        for _ in range(10):
            call()
        end.record()
        end.synchronize()
        times.append(100 * float(start.elapsed_time(end)))
    return sorted(times)[2]


def host_microseconds(call: Callable[[], object]) -> float:
    torch.cuda.synchronize()
    return min(timeit.repeat(call, number=20, repeat=10)) / 20 * 1e6


def refuses(call: Callable[[], object], words: str) -> bool:
    try:
        call()
    except (TypeError, ValueError) as error:
        return words in str(error)
    return False


def check_groups(module: ModuleType, sizes: dict[str, int]) -> str:
    b, m, n, k = (sizes[axis] for axis in "bmnk")
    x, weights = (torch.randint(-2, 3, shape, device="cuda").bfloat16() for shape in ((m, k), (b, n, k)))
    layer, ends = module.bind(B=weights), torch.zeros(b, dtype=torch.int32, device="cuda")
    layer(x, ends)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = layer(x, ends)
    dealt = torch.randint(0, m, (b,)).sort().values.tolist()
    for routing in (dealt, [0] * b, [m] * b, [*range(b)], dealt[::-1], [-5, *dealt[1:-1], 2**31 - 1]):
        ends.copy_(torch.tensor(routing))
        expected = result.fill_(7).clone()
        graph.replay()
        first = 0
        for weight, end in zip(weights, routing, strict=True):
            rows = slice(first, first := max(first, end))
            expected[rows] = x[rows].double() @ weight.double().T
        assert torch.equal(result, expected), f"a replay with the ends {routing} differs"
    return "ok in one graph with six routings"


def check(module: ModuleType, sizes: dict[str, int], backend: str) -> str:
    if module._TENSORS[-1].name == "ends":
        return check_groups(module, sizes)
    of_a, of_b, of_c = module._TENSORS
    a, b = (torch.randn([sizes[x] for x in of.axes], dtype=of.dtype, device="cuda") for of in (of_a, of_b))

    def plain(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        result = (x if of_a.axes[-1] == "k" else x.mT) @ (y if of_b.axes[-1] == "n" else y.mT)
        return result if of_c.axes[-1] == "n" else result.mT

    ours = module.matmul(a, b)
    tolerance = max(2 * torch.finfo(of_c.dtype).eps, 1e-5)
    expected = plain(a.double(), b.double())
    torch.testing.assert_close(ours.double(), expected, rtol=tolerance, atol=tolerance * sizes["k"] ** 0.5)

    if sizes["b"] == 1:
        assert torch.equal(
            module.matmul(a.view(a.shape[-2:]), b.view(b.shape[-2:])), ours.view(ours.shape[-2:])
        )

    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(10_000_000)
        assert torch.equal(module.matmul(-a, b), -ours), "it did not keep the order of the current stream"

    graph, replayed_a = torch.cuda.CUDAGraph(), torch.zeros_like(a)
    with torch.cuda.graph(graph):
        replayed = module.matmul(replayed_a, b)
    replayed_a.copy_(a)
    for _ in range(2):
        graph.replay()
        assert torch.equal(replayed, ours), "a graph's replay differs"

    torch.compiler.reset()
    compiled = torch.compile(lambda x, y: module.matmul(x, y), fullgraph=True, backend=backend)
    assert torch.equal(compiled(a, b), ours), "torch.compile differs"

    assert refuses(lambda: module.matmul(a.double(), b), "must be torch.")
    assert refuses(lambda: module.matmul(a.cpu(), b), "one CUDA device")
    assert refuses(lambda: module.matmul(a, b[..., :-1, :-1]), "an earlier tensor has")
    assert refuses(lambda: module.matmul(a, torch.stack([b, b], -1)[..., 0]), "strides are")

    our_us, torch_us = microseconds(lambda: module.matmul(a, b)), microseconds(lambda: plain(a, b))
    return (
        f"ok; {our_us:.1f} us from Python, torch {torch_us:.1f} us, speedup {torch_us / our_us:.3f}; "
        f"{host_microseconds(lambda: module.matmul(a, b)):.1f} us of host time"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("schedules", nargs="+", type=Path)
    parser.add_argument("--backend", default="inductor", help="of torch.compile")
    arguments = parser.parse_args()
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:
        # All modules have one name, and each must still run its own kernel.
        paths = [Path(folder, str(i), "gemm.py") for i in range(len(arguments.schedules))]
        all_sizes = list(pool.map(export, arguments.schedules, paths))
        modules = [load(path) for path in paths]
        list(pool.map(lambda module: module._library(), modules))
        for path, module, sizes in zip(arguments.schedules, modules, all_sizes, strict=True):
            print(f"{path.name} {sizes}: {check(module, sizes, arguments.backend)}", flush=True)


if __name__ == "__main__":
    main()
