"""What checks and timings give back."""

import html
import json
import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Check:
    """A comparison with float64 arithmetic. It is true if the kernel passed."""

    ok: bool
    ran_on: str  # "gpu" or "sim"
    device: str
    seed: int
    relative_error: float
    bound: float
    failure: str
    notes: list[str]
    inconclusive: bool

    def __bool__(self) -> bool:
        return self.ok


@dataclass(frozen=True)
class Measurement:
    """One kernel at one shape. A figure that was not measured is None, and `error` says why."""

    sizes: dict[str, int]
    knobs: dict[str, str]
    ok: bool
    us: float | None
    cublas_us: float | None
    speedup: float | None  # cuBLAS's time over ours
    tflops: float | None
    error: str
    routing: str = ""  # Of a problem with groups.


class Sweep:
    """Measurements in order. A notebook shows them as a plot."""

    def __init__(self, results_file: str) -> None:
        self._file = results_file
        document = json.loads(results_file)
        self.device: str = document["device"]
        self.date: str = document["date"]
        self._points = [
            Measurement(
                {axis: row[axis] for axis in "bmnk"},
                row["knobs"],
                row["ok"],
                row["us"],
                row["cublas_us"],
                row["speedup"],
                row["tflops"],
                row.get("error", ""),
                row.get("routing", ""),
            )
            for row in document["results"]
        ]

    def __len__(self) -> int:
        return len(self._points)

    def __iter__(self) -> Iterator[Measurement]:
        return iter(self._points)

    def __getitem__(self, index: int) -> Measurement:
        return self._points[index]

    def document(self) -> dict[str, object]:
        """The object that `tilewright-cli bench --json` would print, with every sample."""
        return dict(json.loads(self._file))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a results file, which the window opens."""
        Path(path).write_text(self._file, encoding="utf-8")

    def _labels(self) -> list[str]:
        """What tells each point from the others: its sizes, or else its knobs."""
        for values in ([point.sizes for point in self], [point.knobs for point in self]):
            varied = [key for key in values[0] if any(each.get(key) != values[0][key] for each in values)]
            labels = [" ".join(f"{key}={each.get(key)}" for key in varied) for each in values]
            if len(set(labels)) > 1:
                return labels
        return [" ".join(f"{axis}={size}" for axis, size in point.sizes.items()) for point in self]

    def __repr__(self) -> str:
        lines = [f"{self.device}, {self.date}"]
        for label, point in zip(self._labels() if self._points else [], self, strict=True):
            ratio = f", {point.speedup:.3f}x cuBLAS" if point.speedup else ""
            lines.append(f"{label}: " + (f"{point.us:.2f} us{ratio}" if point.us else point.error))
        return "\n".join(lines)

    def _repr_svg_(self) -> str | None:
        ours = [point.us for point in self]
        if not any(ours):
            return None
        series = {"Tilewright": ours, "cuBLAS": [point.cublas_us for point in self]}
        return _plot(f"Time in µs on the {self.device}, {self.date[:10]}", self._labels(), series)


def _plot(title: str, labels: Sequence[str], series: dict[str, list[float | None]]) -> str:
    """Lines over evenly spaced labels, on a logarithmic scale."""
    left, top, width, height = 60, 40, 560, 240
    times = [math.log2(us) for values in series.values() for us in values if us]
    low, high = math.floor(min(times)), math.floor(max(times)) + 1

    def x_of(index: int) -> float:
        return left + width * (index + 0.5) / len(labels)

    def y_of(us: float) -> float:
        return top + height * (high - math.log2(us)) / (high - low)

    def text(x: float, y: float, words: str, style: str = "") -> str:
        return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{html.escape(words)}</text>'

    parts = ['<rect width="640" height="330" fill="white"/>', text(left, 20, title)]
    for us in (2.0**power for power in range(low, high + 1)):
        parts.append(f'<path d="M{left} {y_of(us):.1f}h{width}" stroke="#ddd"/>')
        parts.append(text(left - 6, y_of(us) + 4, f"{us:g}", 'text-anchor="end"'))
    step = math.ceil(len(labels) * 7 * (max(map(len, labels)) + 2) / width)
    for index in range(0, len(labels), step):
        parts.append(text(x_of(index), top + height + 18, labels[index], 'text-anchor="middle"'))
    for row, ((name, values), colour) in enumerate(zip(series.items(), ("#1f6feb", "#777"), strict=True)):
        points = [(x_of(index), y_of(us)) for index, us in enumerate(values) if us]
        path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
        parts.append(f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2"/>')
        parts += (f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3" fill="{colour}"/>' for x, y in points)
        parts.append(text(left + 90 * row, top + height + 40, name, f'fill="{colour}"'))
    head = (
        'xmlns="http://www.w3.org/2000/svg" width="640" height="330" font-family="sans-serif" font-size="12"'
    )
    return f"<svg {head}>{''.join(parts)}</svg>"
