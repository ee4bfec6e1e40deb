#!/usr/bin/env python3
"""Times the exports of tuned schedules beside the libraries that serve quantised, gated and grouped products.

It takes folders that `tilewright-cli tune --shapes LIST -o FOLDER` wrote, for lists such as
samples/shapes/serving.csv. Given such a list itself, it times only the peers. Every side is checked first. It
needs PyTorch, Triton and nvcc, and leaves out, with a note, a peer that is missing or cannot take a row.
It prints CSV, and exits with 1 if a side is wrong or one of ours did not run.
"""

import argparse
import contextlib
import csv
import importlib.metadata
import json
import multiprocessing
import os
import statistics
import sys
import tempfile
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from serving import exports
from serving.peers import PEERS, Prepared, Side
from serving.problems import PROBLEMS, Row, draw
from serving.timing import Stopwatch, calls_per_graph

OURS = "Tilewright"
PACKAGES = ("torch", "triton", "sgl-deep-gemm", "humming-kernels")


@dataclass
class Outcome:
    us: float | None = None
    samples_us: list[float] = field(default_factory=list)
    relative_error: float | None = None
    is_wrong: bool = False
    note: str = ""


def read_rows(source: Path) -> list[Row]:
    try:
        if source.is_dir():
            records = json.loads((source / "results.json").read_bytes())["results"]
        else:
            lines = source.read_text(encoding="utf-8-sig").splitlines()
            records = list(csv.DictReader(line for line in lines if not line.startswith("#")))
        rows = []
        for record in records:
            b, m, n, k = int(record.get("b") or 1), int(record["m"]), int(record["n"]), int(record["k"])
            schedule = source / Path(record.get("schedule", "no winner")).name if source.is_dir() else None
            rows.append(
                Row(record.get("name") or "", Path(record.get("problem") or "").stem, b, m, n, k, schedule)
            )
    except (OSError, KeyError, TypeError, ValueError) as error:
        sys.exit(f"{source} is no folder of winners, and no list with m, n, k and problem: {error!r}")
    for row in rows:
        if row.problem not in PROBLEMS:
            sys.exit(f"{source}: there are peers for {', '.join(PROBLEMS)}, but not for '{row.problem}'")
        if min(row.b, row.m, row.n, row.k) < 1 or (
            row.b > 1 and not row.problem.startswith(("moe", "tf32x3"))
        ):
            sys.exit(f"{source}: the peers of {row.problem} cannot take {row.b}x{row.m}x{row.n}x{row.k}")
    return rows


def fill_compile_cache(row: Row, peer: str) -> None:
    """What fails here fails again, and is reported, when the peer is timed."""
    with contextlib.suppress(Exception):
        PEERS[row.problem][peer](row, draw(row)[0]).call()
    torch.cuda.empty_cache()


def compile_peers(rows: list[Row], jobs: int) -> None:
    wanted = [
        (row, peer) for row in rows for peer in PEERS[row.problem] if peer not in ("PyTorch", "cuBLASLt")
    ]
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
        # Humming takes longest.
        for row, peer in sorted(wanted, key=lambda each: each[1] != "Humming"):
            pool.submit(fill_compile_cache, row, peer)


def error_of(prepared: Prepared, expected: torch.Tensor) -> float:
    result = prepared.call().view(-1, expected.shape[-1])
    result = result if prepared.rows is None else result[prepared.rows]
    return float((result.view(expected.shape).to(expected.dtype) - expected).norm() / expected.norm())


def compare(row: Row, sides: dict[str, Side], stopwatch: Stopwatch) -> dict[str, Outcome]:
    inputs, expected = draw(row)
    outcomes = {name: Outcome() for name in sides}
    calls, lone_us = {}, {}
    for name, side in sides.items():
        try:
            prepared = side(row, inputs)
            error = error_of(prepared, expected)
            us = stopwatch.lone_call_us(prepared.call)
        except Exception as failure:
            outcomes[name].note = f"{type(failure).__name__}: {failure}"[:400]
            continue
        if not error <= PROBLEMS[row.problem].tolerance:
            outcomes[name] = Outcome(is_wrong=True, note=f"its result is off by {error:.2g} of the norm")
            continue
        outcomes[name].relative_error = error
        calls[name], lone_us[name] = [prepared.call], us

    set_bytes = sum(tensor.nbytes for tensor in inputs.values()) + expected.nbytes
    most_sets = torch.cuda.mem_get_info()[1] // 8 // set_bytes
    counts = {
        name: calls_per_graph(max(min(lone_us.values()), us / 4), most_sets) for name, us in lone_us.items()
    }
    for number in range(1, max(counts.values(), default=0)):
        copies = {name: tensor.clone() for name, tensor in inputs.items()}
        for name in (name for name, count in counts.items() if number < count):
            calls[name].append(sides[name](row, copies).call)
            calls[name][-1]()
    for name, samples in zip(calls, stopwatch.sample_in_turns(list(calls.values())), strict=True):
        outcomes[name].samples_us = [round(us, 3) for us in samples]
        outcomes[name].us = round(statistics.median(samples), 3)
    return outcomes


def measure(row: Row, built: Future[Path] | None, stopwatch: Stopwatch) -> dict[str, Outcome]:
    sides = dict(PEERS[row.problem])
    if built is None:
        return compare(row, sides, stopwatch)
    if failure := built.exception():
        return {OURS: Outcome(note=str(failure))} | compare(row, sides, stopwatch)
    return compare(row, {OURS: exports.Export(built.result(), row).prepare, **sides}, stopwatch)


def summary_of(row: Row, outcomes: dict[str, Outcome]) -> dict[str, object]:
    ours = outcomes.get(OURS, Outcome())
    timed = {name: outcome.us for name, outcome in outcomes.items() if name != OURS and outcome.us}
    peer = min(timed, key=lambda name: timed[name], default=None)
    best = outcomes[peer] if peer else Outcome()
    return {
        **{key: value for key, value in row._asdict().items() if key != "schedule"},
        "us": ours.us,
        "best_peer": peer,
        "peer_us": best.us,
        "speedup": round(best.us / ours.us, 3) if best.us and ours.us else None,
        "relative_error": ours.relative_error and float(f"{ours.relative_error:.3g}"),
        "peer_relative_error": best.relative_error and float(f"{best.relative_error:.3g}"),
    }


def versions() -> dict[str, str]:
    found = {"cuda": str(torch.version.cuda)}
    for package in PACKAGES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            found[package] = importlib.metadata.version(package)
    return found


def report(rows: list[Row], builds: list[Future[Path] | None], output: Path | None) -> bool:
    """Returns whether all went well. The file is whole after each row."""
    stopwatch, writer = Stopwatch(), csv.writer(sys.stdout, lineterminator="\n")
    results: list[dict[str, object]] = []
    document = {"format": "tilewright-peers", "version": 1, "device": torch.cuda.get_device_name()}
    document |= {"method": "after-kernel", "libraries": versions(), "results": results}
    speedups: dict[str, list[float]] = {}
    is_sound = True
    for row, built in zip(rows, builds, strict=True):
        outcomes = measure(row, built, stopwatch)
        torch.cuda.empty_cache()
        summary = summary_of(row, outcomes)
        if not results:
            writer.writerow(summary)
        name = f"'{row.name}" if row.name.startswith(tuple("=+-@")) else row.name
        writer.writerow((summary | {"name": name}).values())
        sys.stdout.flush()
        for side, outcome in outcomes.items():
            is_sound = is_sound and not outcome.is_wrong and (side != OURS or outcome.us is not None)
            if outcome.note:
                print(f"{row.name}: {side}: {outcome.note}", file=sys.stderr)
        if isinstance(speedup := summary["speedup"], float):
            speedups.setdefault(row.problem, []).append(speedup)
        results.append(summary | {"sides": {side: asdict(outcome) for side, outcome in outcomes.items()}})
        if output:
            output.write_text(json.dumps(document, indent=1) + "\n", encoding="utf-8")
    for problem, each in speedups.items():
        mean = statistics.geometric_mean(each)
        print(f"# {problem}: geometric mean {mean:.3f} of {len(each)} rows, lowest {min(each):.3f}")
    return is_sound


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+", type=Path, metavar="FOLDER|LIST")
    parser.add_argument("-o", "--output", type=Path, help="a JSON file for every side's samples")
    parser.add_argument("--cli", default="tilewright-cli", help="the program that exports")
    parser.add_argument("--cached", action="store_true", help="the peers' caches have their kernels already")
    arguments = parser.parse_args()
    rows = [row for source in arguments.sources for row in read_rows(source)]
    if not torch.cuda.is_available():
        sys.exit("PyTorch finds no GPU")
    arch = "{}{}".format(*torch.cuda.get_device_capability())
    arch += "a" * (arch == "90")
    jobs = len(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as folder:
        # All compiling is over before anything is timed.
        with ThreadPoolExecutor(jobs) as pool:
            builds = [
                pool.submit(exports.build, arguments.cli, row.schedule, Path(folder, f"{i}.so"), arch)
                if row.schedule
                else None
                for i, row in enumerate(rows)
            ]
            if not arguments.cached:
                compile_peers(rows, jobs)
        sys.exit(0 if report(rows, builds, arguments.output) else 1)


if __name__ == "__main__":
    main()
