#!/usr/bin/env python3
"""Holds the cost model to the quick measurements of a search over the built-in schedules. Needs no GPU.

Give it the output of `tilewright-cli results --all`, from the same version. It prints each problem's
estimated and measured times as JSON, from which scripts/figures.py makes the table in docs/analysis.md.
"""

import argparse
import csv
import json
import subprocess
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SAMPLES = Path(__file__).resolve().parent.parent / "samples"

Row = dict[str, str]


def estimate_us(row: Row) -> float | None:
    sizes = ",".join(f"{axis}={int(row[axis])}" for axis in "bmnk")
    options = [
        f"--size={sizes}",
        f"--dtype={row['dtype']}",
        f"--layout={row['layout']}",
        f"--set={row['knobs']}",
    ]
    done = subprocess.run(
        ["tilewright-cli", "analyze", SAMPLES / row["source"], "--no-advice", "--json", *options],
        capture_output=True,
        check=False,
    )
    return float(json.loads(done.stdout)["estimated_us"]) if done.returncode == 0 else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    with parser.parse_args().results.open(newline="", encoding="utf-8-sig") as file:
        rows = [row for row in csv.DictReader(file) if row["method"].endswith("quick") and row["ok"] == "1"]
    with ThreadPoolExecutor() as pool:
        estimates = list(pool.map(estimate_us, rows))

    problems: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for row, estimate in zip(rows, estimates, strict=True):
        if estimate is not None:
            problem = ",".join(row[key] for key in ("b", "m", "n", "k", "dtype", "layout"))
            problems[problem].append((float(f"{estimate:.3g}"), float(f"{float(row['us']):.4g}")))
    lines = (f'"{name}": {json.dumps(times, separators=(",", ":"))}' for name, times in problems.items())
    print("{" + ",\n".join(lines) + "}")


if __name__ == "__main__":
    main()
