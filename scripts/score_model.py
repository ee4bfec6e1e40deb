#!/usr/bin/env python3
"""Sets the cost model's estimates beside measured times. Needs no GPU.

It prints sets of timings as JSON, from which scripts/figures.py makes the table in docs/analysis.md:
{set: {options of `analyze`: {schedule: {"knobs": names, "timings": [[values, estimated us, us], ...]}}}}.
Only the schedules in samples/ are scored, as they are today.
"""

import argparse
import csv
import json
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

SAMPLES = Path(__file__).resolve().parent.parent / "samples"

Json = dict[str, Any]


class Timing(NamedTuple):
    set: str
    options: str
    schedule: str
    knobs: str
    us: float


def read_csv(path: Path) -> list[Json]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(line for line in file if not line.startswith("#")))


def size_of(row: Json) -> str:
    return "--size=" + ",".join(f"{axis}={int(row[axis])}" for axis in "bmnk")


def timing_of(name: str, row: Json, source: str, knobs: str, problem: str) -> Timing:
    options = [size_of(row), "--card=" + row["device"].removeprefix("NVIDIA ").replace(" ", "-")]
    options += [f"--problem={problem}"] if problem else [f"--{key}={row[key]}" for key in ("dtype", "layout")]
    options += [f"--routing={row['routing']}"] if row.get("routing") else []
    return Timing(name, " ".join(options), source.removeprefix("samples/"), knobs, float(row["us"]))


def from_listing(name: str, path: Path) -> Iterator[Timing]:
    """A listing does not name the problems, so they come from the shape list with the set's name, if any."""
    shapes = SAMPLES / "shapes" / f"{name}.csv"
    problems = {size_of(row): row.get("problem", "") for row in read_csv(shapes)} if shapes.exists() else {}
    for row in read_csv(path):
        if row["ok"] == "1" and row["method"].startswith("after-kernel"):
            yield timing_of(name, row, row["source"], row["knobs"], problems.get(size_of(row), ""))


def from_results(name: str, results: Json) -> Iterator[Timing]:
    for row in results["results"]:
        if row["ok"] and results["method"] == "after-kernel":
            knobs = ",".join(f"{knob}={value}" for knob, value in row["knobs"].items())
            source = results["sources"][row["source"]]["name"]
            yield timing_of(name, {"device": results["device"]} | row, source, knobs, row.get("problem", ""))


def from_scores(sets: Json) -> Iterator[Timing]:
    for name, problems in sets.items():
        for options, schedules in problems.items():
            for schedule, kept in schedules.items():
                for values, _, us in kept["timings"]:
                    pairs = zip(kept["knobs"].split(","), values.split(","), strict=True)
                    knobs = ",".join(f"{knob}={value}" for knob, value in pairs if knob)
                    yield Timing(name, options, schedule, knobs, us)


def read_timings(argument: str) -> Iterator[Timing]:
    name, _, file = argument.rpartition("=")
    path = Path(file)
    if path.suffix != ".json":
        return from_listing(name or path.stem, path)
    document = json.loads(path.read_text(encoding="utf-8-sig"))
    return from_results(name or path.stem, document) if "format" in document else from_scores(document)


def estimate_us(timing: Timing) -> float | None:
    command = ["tilewright-cli", "analyze", str(SAMPLES / timing.schedule), "--no-advice", "--json"]
    command += [*timing.options.split(), *([f"--set={timing.knobs}"] if timing.knobs else [])]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        print(f"left out: {timing.schedule} {timing.options} {timing.knobs}", file=sys.stderr)
        return None
    return float(json.loads(done.stdout)["estimated_us"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "files",
        nargs="+",
        metavar="[SET=]FILE",
        help="the CSV of `tilewright-cli results --all`, a results file, or what this script printed before; "
        "by default the set has the file's name",
    )
    # Of a kernel that was timed twice, the later time counts.
    latest = {timing[:-1]: timing for file in parser.parse_args().files for timing in read_timings(file)}
    with ThreadPoolExecutor() as pool:
        estimates = list(pool.map(estimate_us, latest.values()))

    sets: Json = {}
    for timing, estimate in zip(latest.values(), estimates, strict=True):
        if estimate is not None:
            knobs = dict(sorted(knob.split("=") for knob in timing.knobs.split(",") if knob))
            schedules = sets.setdefault(timing.set, {}).setdefault(timing.options, {})
            kept = schedules.setdefault(timing.schedule, {"knobs": ",".join(knobs), "timings": []})
            values = ",".join(knobs[knob] for knob in kept["knobs"].split(",") if knob)
            kept["timings"].append([values, float(f"{estimate:.4g}"), float(f"{timing.us:.4g}")])
    print(json.dumps(sets, separators=(",", ":")).replace('"--size', '\n"--size'))


if __name__ == "__main__":
    main()
