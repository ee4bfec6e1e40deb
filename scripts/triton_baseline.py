#!/usr/bin/env python3
"""Times a plain Triton matmul on a shape list as `bench --method back-to-back` would, and prints CSV.

The list is as `tilewright-cli shapes` prints it. Each shape gets the fastest of a few tile configurations.
"""

import argparse
import csv
import multiprocessing
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import torch
import triton
import triton.language as tl

TYPES = {"f32": torch.float32, "tf32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
REPLAY_US = 400
EVICTED_BYTES = 128 << 20
GATE_CYCLES = 1_000_000
REST_FACTOR = 4


class Shape(NamedTuple):
    name: str
    b: int
    m: int
    n: int
    k: int
    dtype: str
    layout: str


class Tiling(NamedTuple):
    m: int
    n: int
    k_bytes: int
    warps: int
    stages: int


TILINGS = (
    Tiling(128, 256, 128, 8, 3),
    Tiling(128, 128, 128, 8, 4),
    Tiling(64, 128, 128, 4, 4),
    Tiling(64, 64, 256, 4, 4),
    Tiling(32, 32, 128, 2, 3),
    Tiling(16, 32, 512, 2, 5),
)

Buffers = tuple[torch.Tensor, torch.Tensor, torch.Tensor]


@triton.jit
def product(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    m: int,
    n: int,
    k: int,
    A_TRANSPOSED: tl.constexpr,
    B_TRANSPOSED: tl.constexpr,
    PRECISION: tl.constexpr,
    TILE_M: tl.constexpr,
    TILE_N: tl.constexpr,
    TILE_K: tl.constexpr,
    WHOLE_STEPS: tl.constexpr,
) -> None:
    # Tiles go down bands of 8 rows, so that blocks running together share their operands in L2.
    band, place = tl.program_id(0) // (8 * tl.cdiv(n, TILE_N)), tl.program_id(0) % (8 * tl.cdiv(n, TILE_N))
    height = tl.minimum(tl.cdiv(m, TILE_M) - 8 * band, 8)
    rows = ((8 * band + place % height) * TILE_M + tl.arange(0, TILE_M))[:, None]
    columns = (place // height * TILE_N + tl.arange(0, TILE_N))[None, :]
    depth = tl.arange(0, TILE_K)
    batch = tl.program_id(1).to(tl.int64)
    from_a = a + batch * m * k + (depth[None, :] * m + rows if A_TRANSPOSED else rows * k + depth[None, :])
    from_b = (
        b + batch * n * k + (columns * k + depth[:, None] if B_TRANSPOSED else depth[:, None] * n + columns)
    )
    total = tl.zeros((TILE_M, TILE_N), tl.float32)
    for start in range(0, k, TILE_K):
        a_inside, b_inside = rows < m, columns < n
        if not WHOLE_STEPS:
            a_inside, b_inside = (
                a_inside & (depth[None, :] < k - start),
                b_inside & (depth[:, None] < k - start),
            )
        x, y = tl.load(from_a, mask=a_inside, other=0.0), tl.load(from_b, mask=b_inside, other=0.0)
        total = tl.dot(x, y, total, input_precision=PRECISION)
        from_a += TILE_K * m if A_TRANSPOSED else TILE_K
        from_b += TILE_K if B_TRANSPOSED else TILE_K * n
    to_c = c + batch * m * n + rows * n + columns
    tl.store(to_c, total.to(c.dtype.element_ty), mask=(rows < m) & (columns < n))


def launch(shape: Shape, tiling: Tiling, buffers: Buffers, only_compile: bool = False) -> None:
    tile_k = tiling.k_bytes // buffers[0].element_size()
    product.run(
        *buffers,
        shape.m,
        shape.n,
        shape.k,
        A_TRANSPOSED=shape.layout[0] == "t",
        B_TRANSPOSED=shape.layout[1] == "t",
        PRECISION="ieee" if shape.dtype == "f32" else "tf32",
        TILE_M=tiling.m,
        TILE_N=tiling.n,
        TILE_K=tile_k,
        WHOLE_STEPS=shape.k % tile_k == 0,
        num_warps=tiling.warps,
        num_stages=tiling.stages,
        grid=(triton.cdiv(shape.m, tiling.m) * triton.cdiv(shape.n, tiling.n), shape.b),
        warmup=only_compile,
    )


def fill_compile_cache(shape: Shape, tiling: Tiling) -> None:
    stand_in = torch.empty(16, dtype=TYPES[shape.dtype], device="cuda")
    launch(shape, tiling, (stand_in, stand_in, stand_in), only_compile=True)


def random_buffers(shape: Shape) -> Buffers:
    def matrix(rows: int, columns: int, transposed: bool) -> torch.Tensor:
        stored = (shape.b, columns, rows) if transposed else (shape.b, rows, columns)
        values = torch.empty(stored, dtype=TYPES[shape.dtype], device="cuda").uniform_(-1, 1)
        return values.mT if transposed else values

    a = matrix(shape.m, shape.k, shape.layout[0] == "t")
    return a, matrix(shape.k, shape.n, shape.layout[1] == "t"), matrix(shape.m, shape.n, False)


def is_right(shape: Shape, tiling: Tiling, buffers: Buffers) -> bool:
    a, b, c = buffers
    c.fill_(float("nan"))
    launch(shape, tiling, buffers)
    rows = torch.linspace(0, shape.m - 1, min(shape.m, 64), dtype=torch.float64).long().cuda()
    x, y = a[-2:, rows].double(), b[-2:].double()
    expected = x @ y
    bound = shape.k * 2**-23 + (2**-9 if shape.dtype == "tf32" else 0)
    allowed = bound * (x.abs() @ y.abs()) + torch.finfo(c.dtype).eps * expected.abs()
    return bool(((c[-2:, rows] - expected).abs() <= allowed).all() and not c.isnan().any())


def time_us(shape: Shape, tiling: Tiling, sets: list[Buffers], samples: int) -> list[float]:
    """Replays a graph of one call on each set: cold L2, no host time between the events, then a rest."""
    graph = torch.cuda.CUDAGraph()
    graph.capture_begin()
    for buffers in sets:
        launch(shape, tiling, buffers)
    graph.capture_end()
    graph.replay()
    filler = torch.zeros(EVICTED_BYTES // 4, device="cuda")
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    times = []
    for _ in range(samples):
        filler.sum()
        torch.cuda._sleep(GATE_CYCLES)
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        milliseconds = start.elapsed_time(end)
        times.append(1000 * milliseconds / len(sets))
        time.sleep(REST_FACTOR * milliseconds / 1000)
    return times


def measure(shape: Shape) -> tuple[Tiling, list[float]]:
    sets = [random_buffers(shape)]
    for tiling in TILINGS:
        if not is_right(shape, tiling, sets[0]):
            sys.exit(f"{shape}: {tiling} gives a wrong result")
    alone = {tiling: min(time_us(shape, tiling, sets, 2)) for tiling in TILINGS}
    fastest = min(alone.values())
    sets += [random_buffers(shape) for _ in range(min(round(REPLAY_US / max(fastest - 2.4, 1)), 128) - 1)]
    close = [tiling for tiling in TILINGS if alone[tiling] < 1.5 * fastest]
    best = min(close, key=lambda tiling: statistics.median(time_us(shape, tiling, sets, 3)))
    return best, time_us(shape, best, sets, 10)


def read_shapes(path: str) -> list[Shape]:
    shapes = []
    with open(path, newline="", encoding="utf-8-sig") as file:
        for row in csv.DictReader(line for line in file if not line.startswith("#")):
            try:
                b, m, n, k = int(row.get("b") or 1), int(row["m"]), int(row["n"]), int(row["k"])
            except (KeyError, TypeError, ValueError):
                sys.exit(f"{path}: cannot read {row}; pass the list through `tilewright-cli shapes` first")
            shape = Shape(
                row.get("name") or "", b, m, n, k, row.get("dtype") or "f16", row.get("layout") or "nn"
            )
            fits = min(b, m, n, k) > 0 and b < 2**16 and max(m * k, n * k, m * n) < 2**31
            if not fits or shape.dtype not in TYPES or shape.layout not in ("nn", "nt", "tn", "tt"):
                sys.exit(f"{path}: this kernel cannot take {shape}")
            shapes.append(shape)
    return shapes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", help="a CSV with m, n, k and perhaps name, b, dtype, layout")
    shapes = read_shapes(parser.parse_args().shapes)
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        for job in [pool.submit(fill_compile_cache, shape, tiling) for tiling in TILINGS for shape in shapes]:
            job.result()

    # The default stream cannot be captured, and a process that uses two streams launches more slowly.
    torch.cuda.set_stream(torch.cuda.Stream())
    print(f"# {torch.cuda.get_device_name()}, Triton {triton.__version__}")
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow([*Shape._fields, "triton_us", "us_p20", "us_p80", "tile"])
    for shape in shapes:
        tiling, times = measure(shape)
        fifths = statistics.quantiles(times, n=5, method="inclusive")
        figures = [f"{us:.2f}" for us in (statistics.median(times), fifths[0], fifths[3])]
        name = f"'{shape.name}" if shape.name.startswith(tuple("=+-@")) else shape.name
        writer.writerow([name, *shape[1:], *figures, f"{tiling.m}x{tiling.n}"])
        sys.stdout.flush()


if __name__ == "__main__":
    main()
