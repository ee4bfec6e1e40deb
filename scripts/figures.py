#!/usr/bin/env python3
"""Writes the docs' tables of figures from the results files that they come from.

A table stands between `<!-- figures: KIND ARGUMENT... -->` and `<!-- end -->`. KIND is a key of TABLES.
"""

import argparse
import difflib
import json
import re
import shlex
import statistics
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

Json = dict[str, Any]

BLOCK = re.compile(r"(<!-- figures: (.*?) -->\n).*?(<!-- end -->)", re.DOTALL)
TIE = 1.01
NEAR_THE_BEST = 1.1
# With fewer timed kernels for a shape, the cost model's choice among them says little.
FEWEST_CANDIDATES = 10
# No table needs these, and the window opens a file without them.
BULK = ("samples_us", "cublas_samples_us", "ranking", "schedule")


def load(path: Path) -> Json:
    document: Json = json.loads(path.read_text(encoding="utf-8-sig"))
    return document


def table(header: list[str], alignment: str, rows: list[list[str]]) -> str:
    """`alignment` has an l or an r for each column. Empty columns are left out."""
    used = [i for i in range(len(header)) if any(row[i] for row in rows)]

    def line(cells: list[str]) -> str:
        return "| " + " | ".join(cells[i].replace("|", "\\|") for i in used) + " |\n"

    rule = "|" + "|".join("--:" if alignment[i] == "r" else "---" for i in used) + "|\n"
    return line(header) + rule + "".join(map(line, rows))


def micros(us: float | None) -> str:
    return "" if not us else f"{us:,.2f}" if us < 100 else f"{us:,.1f}"


def sizes_of(row: Json) -> str:
    return "\N{MULTIPLICATION SIGN}".join(str(row[axis]) for axis in ("bmnk" if row["b"] > 1 else "mnk"))


def type_of(row: Json) -> str:
    return f"`{Path(row['problem']).stem}`" if "problem" in row else f"`{row['dtype']}` `{row['layout']}`"


def ratios_of(results: Json) -> list[float]:
    """A summary must not leave out the rows that went wrong."""
    for row in results["results"]:
        if not row["speedup"]:
            raise ValueError(f"{sizes_of(row)} has no time beside its baseline's")
    return [row["speedup"] for row in results["results"]]


def method_of(results: Json) -> str:
    return "back-to-back" if results["method"] == "cold" else str(results["method"])


def conditions_of(results: Json) -> str:
    libraries = results["libraries"]
    return (
        f"{results['device'].removeprefix('NVIDIA ')}, driver {libraries['driver']}, "
        f"cuBLAS {libraries['cuBLAS']}, method `{method_of(results)}`"
    )


def summary(root: Path, *lists: str) -> str:
    """A row for each NAME=DESCRIPTION."""
    rows, conditions = [], set()
    for name, _, description in (entry.partition("=") for entry in lists):
        results = load(root / f"docs/results/{name}.json")
        ratios = ratios_of(results)
        figures = (statistics.geometric_mean(ratios), statistics.median(ratios), min(ratios))
        lost = sum(ratio * TIE < 1 for ratio in ratios)
        rows.append([description, str(len(ratios)), *(f"{figure:.2f}" for figure in figures), str(lost)])
        conditions.add((results["device"], method_of(results)))
    if len(conditions) > 1:
        raise ValueError(f"one table cannot mix cards or methods: {sorted(conditions)}")
    return table(["Shapes", "Count", "Geometric mean", "Median", "Worst", "Lost"], "lrrrrr", rows)


def shapes(root: Path, name: str, *options: str) -> str:
    """A row for each of a file's. With the option `schedules`, it names them."""
    results = load(root / f"docs/results/{name}.json")
    rows = []
    for row in results["results"]:
        ratio = row["speedup"]
        source = Path(results["sources"][row["source"]]["name"]).name
        kind = row.get("cublas_kind", "plain")
        verdict = "" if not ratio else "win" if ratio > TIE else "**loss**" if ratio * TIE < 1 else "tie"
        rows.append(
            [
                row.get("name", ""),
                sizes_of(row),
                type_of(row),
                f"`{source}`" if "schedules" in options else "",
                micros(row["us"]) if row["ok"] else "failed",
                micros(row["cublas_us"]),
                f"{ratio:.3f}" if ratio else "",
                verdict,
                "" if kind == "plain" else kind,
                "" if kind == "plain" else micros(row.get("cublas_plain_us")),
            ]
        )
    notes = "".join(
        f"- {row.get('name', sizes_of(row))}: {row['cublas_omits']}\n"
        for row in results["results"]
        if "cublas_omits" in row
    )
    header = ["Shape", "Sizes", "Type", "Schedule", "Ours, µs", "cuBLAS, µs", "Ratio", ""]
    return (
        table([*header, "cuBLAS with", "Plain cuBLAS, µs"], "llllrrrllr", rows)
        + f"\nFrom [{name}.json](results/{name}.json): {conditions_of(results)}.\n"
        + (notes and f"\n{notes}")
    )


def source_of(name: str, results: Json) -> str:
    """The start of the line under a table whose file a Python script wrote."""
    libraries = ", ".join(f"{library} {version}" for library, version in results["libraries"].items())
    device = results["device"].removeprefix("NVIDIA ")
    return f"\nFrom [{name}.json](results/{name}.json): {device}, {libraries}"


def peer_rows(root: Path, name: str, search: str) -> tuple[list[Json], str]:
    """The rows of a file of compare_serving.py's, with the search's own ratio, and a line on their source."""
    results = load(root / f"docs/results/{name}.json")
    searched = {row["name"]: row["speedup"] for row in load(root / f"docs/results/{search}.json")["results"]}
    rows = [row | {"searched": searched[row["name"]]} for row in results["results"]]
    return rows, f"{source_of(name, results)}, method `{results['method']}`.\n"


def peers(root: Path, name: str, search: str) -> str:
    """A row for each shape, beside its fastest peer and the search's own baseline."""
    rows, source = peer_rows(root, name, search)
    header = [
        "Problem",
        "Sizes",
        "Ours, µs",
        "Fastest peer",
        "Peer, µs",
        "Ratio",
        "Ratio to our cuBLAS baseline",
    ]
    cells = [
        [
            type_of(row),
            sizes_of(row),
            micros(row["us"]) or "failed",
            row["best_peer"] or "none takes it",
            micros(row["peer_us"]),
            f"{row['speedup']:.2f}" if row["speedup"] else "",
            f"{row['searched']:.2f}",
        ]
        for row in rows
    ]
    return table(header, "llrlrrr", cells) + source


def peer_means(root: Path, *problems: str) -> str:
    """A row for each problem."""
    rows, _ = peer_rows(root, "peers", "serving")
    cells = []
    for problem in problems:
        own = [row for row in rows if row["problem"] == problem]
        ratios = ratios_of({"results": own})
        names = ", ".join(sorted({row["best_peer"].partition(",")[0] for row in own}))
        own_baseline = statistics.geometric_mean(row["searched"] for row in own)
        figures = (statistics.geometric_mean(ratios), min(ratios), own_baseline)
        cells.append([f"`{problem}`", str(len(own)), names, *(f"{figure:.2f}" for figure in figures)])
    header = ["Problem", "Shapes", "Fastest peers", "Geometric mean", "Worst"]
    return table([*header, "Mean ratio to our cuBLAS baseline"], "lrlrrr", cells)


def decoding(root: Path) -> str:
    """time_model.py's steps."""
    results = load(root / "docs/results/decoding.json")
    rows = []
    for row in results["results"]:
        cells = [row["model"], f"{row['seconds']:g}", str(row["tokens"])]
        for mode in ("graph", "eager"):
            ours = row[f"{mode}_us"]
            cells += [f"{ours:,.0f}", f"{row[f'pytorch_{mode}_us'] / ours:.2f}"]
        rows.append([*cells, f"{row['logits_error']:.1%}"])
    header = ["Model", "Search, s", "Tokens", "CUDA graph, µs", "Ratio", "Eager, µs", "Ratio"]
    return table([*header, "Logits differ by"], "lrrrrrrr", rows) + f"{source_of('decoding', results)}.\n"


def samples(root: Path, *entries: str) -> str:
    """The recordings of each SAMPLE, or of each SAMPLE=SIZES."""
    rows, conditions = [], set()
    for name, _, sizes in (entry.partition("=") for entry in entries):
        results = load(root / f"samples/results/{name}.json")
        chosen = [
            row
            for row in results["results"]
            if sizes in ("", sizes_of(row).replace("\N{MULTIPLICATION SIGN}", "x"))
        ]
        if not chosen:
            raise ValueError(f"{name} was not recorded at {sizes}")
        for row in chosen:
            rows.append(
                [f"`{name}.tw`", sizes_of(row), type_of(row), micros(row["us"]), f"{row['speedup']:.2f}"]
            )
        conditions.add(conditions_of(results))
    if len(conditions) > 1:
        raise ValueError(f"one table cannot mix conditions: {sorted(conditions)}")
    header = ["Sample", "Sizes", "Type", "Ours, µs", "Ratio"]
    return table(header, "lllrr", rows) + f"\nFrom `samples/results`: {conditions.pop()}.\n"


def tracing(root: Path, *names: str) -> str:
    """What the time stamps cost in each of those samples' traces."""
    rows = []
    for name in names:
        trace = load(root / f"samples/traces/{name}.json")["tilewright"]
        slowdown = trace["traced_us"] / trace["untraced_us"] - 1
        rows.append([f"`{name}.tw`", sizes_of(trace), micros(trace["untraced_us"]), f"{slowdown:.1%}"])
    return table(["Sample", "Sizes", "Without stamps, µs", "Slowdown"], "llrr", rows)


def model(root: Path, *sets: str) -> str:
    """How well the cost model foresees each set NAME=DESCRIPTION of timings."""
    scored = load(root / "docs/results/cost_model.json")
    rows = []
    for name, _, description in (entry.partition("=") for entry in sets):
        problems = [
            [(estimate, us) for schedule in schedules.values() for _, estimate, us in schedule["timings"]]
            for schedules in scored[name].values()
        ]
        errors = [abs(estimate / us - 1) for points in problems for estimate, us in points]
        tenths = statistics.quantiles(errors, n=10, method="inclusive")
        # Among equal estimates, the slowest counts as the first choice.
        choices = [
            min(points, key=lambda point: (point[0], -point[1]))[1] / min(us for _, us in points)
            for points in problems
            if len(points) >= FEWEST_CANDIDATES
        ]
        good = f"{sum(choice <= NEAR_THE_BEST for choice in choices)} of {len(choices)}" if choices else ""
        rows.append([description, f"{len(errors):,}", f"{tenths[4]:.0%}", f"{tenths[8]:.0%}", good])
    header = ["Kernels", "Timings", "Median error", "90th percentile"]
    return table([*header, "Shapes whose first choice is within 10% of the best"], "lrrrr", rows)


TABLES: dict[str, Callable[..., str]] = {
    "summary": summary,
    "shapes": shapes,
    "peers": peers,
    "peer-means": peer_means,
    "decoding": decoding,
    "samples": samples,
    "tracing": tracing,
    "model": model,
}


def regenerated(root: Path, page: Path) -> str:
    def fill(block: re.Match[str]) -> str:
        kind, *arguments = shlex.split(block[2])
        try:
            return f"{block[1]}{TABLES[kind](root, *arguments)}{block[3]}"
        except FileNotFoundError as error:
            return (
                f"{block[1]}Not measured: there is no `{Path(error.filename).relative_to(root)}`.\n{block[3]}"
            )

    return BLOCK.sub(fill, page.read_text(encoding="utf-8"))


def keep(root: Path, name: str, parts: list[Path]) -> None:
    """Joins the files of one run as docs/results/NAME.json, with a row to a line."""
    documents = [load(part) for part in parts]
    if len({conditions_of(document) for document in documents}) > 1:
        raise ValueError("the files differ in their card, libraries or method")
    rows: list[Json] = []
    sources: list[Json] = []
    for document in documents:
        for row in document["results"]:
            source = document["sources"][row["source"]]
            if source not in sources:
                sources.append(source)
            rows.append({key: row[key] for key in row if key not in BULK} | {"source": sources.index(source)})
    head = list(documents[0])[: list(documents[0]).index("results")]
    lines = [f"{json.dumps(key)}: {json.dumps(documents[0][key])}" for key in head]
    for key, items in (("results", rows), ("sources", sources)):
        lines.append(f'"{key}": [\n' + ",\n".join(json.dumps(item) for item in items) + "]")
    (root / f"docs/results/{name}.json").write_text("{" + ",\n".join(lines) + "}\n", encoding="utf-8")


def update_pages(root: Path, only_check: bool) -> bool:
    """Whether every page was up to date."""
    matched = True
    for page in [root / "README.md", *sorted(root.glob("docs/*.md"))]:
        old, new = page.read_text(encoding="utf-8"), regenerated(root, page)
        matched = matched and old == new
        if only_check:
            sys.stdout.writelines(difflib.unified_diff(old.splitlines(True), new.splitlines(True), page.name))
        elif old != new:
            page.write_text(new, encoding="utf-8")
    return matched


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    action = parser.add_mutually_exclusive_group()
    action.add_argument(
        "--check", action="store_true", help="change nothing, and fail if a table is outdated"
    )
    action.add_argument(
        "--keep",
        nargs="+",
        metavar=("NAME", "FILE"),
        help="first save those results as docs/results/NAME.json",
    )
    parser.add_argument(
        "--root", type=Path, default=Path(__file__).resolve().parents[1], help="the repository"
    )
    options = parser.parse_args()
    if options.keep and len(options.keep) < 2:
        parser.error("--keep takes a name and at least one results file")
    try:
        if options.keep:
            keep(options.root, options.keep[0], [Path(part) for part in options.keep[1:]])
        if not update_pages(options.root, options.check) and options.check:
            sys.exit("these tables differ from their results files; run scripts/figures.py")
    except (OSError, ValueError) as error:
        sys.exit(f"figures.py: {error}")


if __name__ == "__main__":
    main()
