#!/usr/bin/env python3
"""On a GPU host with the package installed, tries what tests/python cannot, and times a call's host side."""

import argparse
import functools
import runpy
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch

import tilewright

SAMPLES = Path(__file__).resolve().parents[1] / "samples"
N, K = 1024, 4096
SCHEDULES = {"hopper_persistent.tw": 256, "builtin/hopper_stream_k.tw": 1280, "lessons/15_split_k.tw": 128}


def integers(*shape: int, device: str = "cuda") -> torch.Tensor:
    """Their sums are exact, so any order of adding gives the same result."""
    return torch.randint(-2, 3, shape, device=device).bfloat16()


def product(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    return (x.double() @ weight.double().T).bfloat16()


def host_microseconds(call: Callable[[], object]) -> float:
    """Each round is too short to fill the GPU's queue."""
    rounds = []
    for _ in range(9):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(100):
            call()
        rounds.append(1e4 * (time.perf_counter() - start))
    return sorted(rounds)[4]


def check_calls(kernel: tilewright.Kernel, rows: int, backend: str) -> str:
    weight, x = integers(N, K), integers(2, rows // 2, K)
    layer, expected = kernel.bind(B=weight), product(x, weight)
    assert torch.equal(layer(x), expected)
    assert torch.equal(layer(x, out=torch.empty_like(expected)), expected)

    def on_own_stream(sign: int) -> bool:
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(1_000_000)
            results = [layer(sign * x) for _ in range(20)]
            return all(torch.equal(result, sign * expected) for result in results)

    torch.cuda.synchronize()
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(on_own_stream, [1, -1, 1, -1])), "threads with streams of their own differ"

    for _ in range(2):
        graph, replayed_x = torch.cuda.CUDAGraph(), torch.zeros_like(x)
        with torch.cuda.graph(graph):
            replayed = [layer(replayed_x), layer(-replayed_x)]
        replayed_x.copy_(x)
        for _ in range(2):
            graph.replay()
            assert torch.equal(replayed[0], expected) and torch.equal(replayed[1], -expected), (
                "a replay differs"
            )

    torch.compiler.reset()
    compiled = torch.compile(lambda x: layer(-x), fullgraph=True, backend=backend)
    assert torch.equal(compiled(x), -expected), "torch.compile differs"

    for device in range(1, torch.cuda.device_count()):
        assert torch.equal(kernel(x.to(device), weight.to(device)), expected.to(device)), (
            f"GPU {device} differs"
        )

    ours = host_microseconds(lambda: layer(x))
    theirs = host_microseconds(lambda: torch.nn.functional.linear(x, weight))
    return f"ok; {ours:.1f} us of host time, F.linear {theirs:.1f}"


def check_search(seconds: float) -> str:
    kernel = tilewright.tune(dtype="bf16", layout="nt", m=range(1, 65), n=N, k=K, seconds=seconds)
    with tempfile.TemporaryDirectory() as folder:
        kernel.save(folder)
        weight = integers(N, K)
        layer = tilewright.load(folder).bind(B=weight)
    for m in range(1, 65):
        x = integers(m, K)
        assert torch.equal(layer(x), product(x, weight)), f"m = {m} differs"
    return f"ok; {kernel}"


def check_packing() -> str:
    """Neither the weights' rows nor the scales' are whole 16 bytes."""
    m, n, k = 16, 1004, 2056
    sizes = {"m": m, "n": n, "k": k}
    kernel = tilewright.Schedule(
        SAMPLES / "builtin/hopper_converted.tw", sizes=sizes, problem="w4a16"
    ).kernel()
    x, codes = integers(m, k), torch.randint(16, (n, k), dtype=torch.uint8, device="cuda")
    constants = {"B": codes[:, 0::2] + 16 * codes[:, 1::2], "scale": integers(n, (k + 127) // 128)}
    expected = product(x, (codes.double() - 8) * constants["scale"].repeat_interleave(128, 1)[:, :k])
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "packed.tw").write_text(kernel.schedules[0])
        export = [sys.executable, "-m", "tilewright", "export", "packed.tw", "--torch", "-o", "packed.py"]
        subprocess.run(export, cwd=folder, check=True)
        module = runpy.run_path(f"{folder}/packed.py")
    times = []
    for whole, bind in ((kernel, kernel.bind), (module["matmul"], module["bind"])):
        assert torch.equal(whole(x, *constants.values()), expected), "packing in the call differs"
        layer = bind(**constants)
        assert torch.equal(layer(x), expected), "packing beforehand differs"
        compiled = torch.compile(layer, fullgraph=True, backend="aot_eager")
        assert torch.equal(compiled(x), expected), "torch.compile differs"
        times.append(host_microseconds(functools.partial(layer, x)))
    return f"ok; {times[0]:.1f} us of host time, and {times[1]:.1f} for the exported module"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", default="inductor", help="of torch.compile")
    parser.add_argument("--seconds", type=float, default=10, help="for the search")
    arguments = parser.parse_args()
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    # Between them they have TMA, clusters and a workspace that must be zero.
    for name, rows in SCHEDULES.items():
        sizes = {"m": rows, "n": N, "k": K}
        kernel = tilewright.Schedule(SAMPLES / name, sizes=sizes, dtype="bf16", layout="nt").kernel()
        print(f"{name}: {check_calls(kernel, rows, arguments.backend)}", flush=True)
    print(f"packing: {check_packing()}", flush=True)
    print(f"tune: {check_search(arguments.seconds)}", flush=True)


if __name__ == "__main__":
    main()
