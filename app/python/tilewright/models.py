"""Makes a PyTorch model's linear layers, gated MLPs and experts faster, in place."""

from __future__ import annotations

import contextlib
import hashlib
import html
import os
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from tilewright import _core
from tilewright._worker import Progress, follow, runner_named, settings_of
from tilewright.errors import Interrupted, MissingError, RefusedError
from tilewright.kernel import Kernel, load
from tilewright.results import Measurement
from tilewright.tuning import bounds_of, check_seconds, kernel_of

if TYPE_CHECKING:
    import torch

    from tilewright._layers import Product, Site

_TIE = 1.01  # As in the command line's reports.


@dataclass
class LayerReport:
    """The layers that have one shape and type."""

    names: list[str]
    n: int
    k: int
    dtype: str
    measurements: list[Measurement] = field(default_factory=list)
    tokens: list[range] = field(
        default_factory=list
    )  # For which the kernel runs; none if it was not swapped.
    remark: str = ""
    rows_per_token: int = 1  # For experts, how many each token goes to.

    @property
    def speedups(self) -> dict[int, float]:
        """cuBLAS's time over the kernel's, at each number of tokens that was timed."""
        timed = {point.sizes["m"]: point.speedup for point in self.measurements if point.ok and point.speedup}
        return {-(-rows // self.rows_per_token): speedup for rows, speedup in timed.items()}

    def _cells(self) -> list[str]:
        names = dict.fromkeys(re.sub(r"\.\d+\b", ".*", name) for name in self.names)
        gains = [gain for m, gain in self.speedups.items() if any(m in span for span in self.tokens)]
        spans = ", ".join(f"{span[0]}..{span[-1]}" for span in self.tokens)
        outcome = f"{min(gains):.2f}x to {max(gains):.2f}x cuBLAS at {spans} tokens" if gains else self.remark
        return [", ".join(names), str(len(self.names)), f"{self.n}x{self.k} {self.dtype}", outcome]


class Report:
    """What `optimize` found and did."""

    def __init__(self, layers: list[LayerReport], sites: Sequence[Site]) -> None:
        self.layers = layers
        self._sites = sites

    def undo(self) -> None:
        """Gives the model its own layers back."""
        for site in self._sites:
            site.undo()

    def __repr__(self) -> str:
        rows = [["layer", "count", "n x k", "outcome"], *(layer._cells() for layer in self.layers)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"


def faster_ranges(measurements: Sequence[Measurement]) -> list[range]:
    """The sizes that were timed and won, and those between two neighbours that both did."""
    ranges: list[range] = []
    follows_a_win = False
    for point in sorted(measurements, key=lambda point: point.sizes["m"]):
        wins = point.ok and (point.speedup or 0) > _TIE
        if wins:
            first = ranges.pop().start if follows_a_win else point.sizes["m"]
            ranges.append(range(first, point.sizes["m"] + 1))
        follows_a_win = wins
    return ranges


def _stored_kernel(*identity: object) -> Path:
    data = os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share"
    return Path(data, "tilewright", "layers", hashlib.sha256(repr(identity).encode()).hexdigest()[:32])


class _Search:
    def __init__(self, tokens: range, seconds: float, fresh: bool, progress: Progress) -> None:
        self._tokens = bounds_of("tokens", tokens)[1:]
        self._seconds = seconds
        self._end = time.monotonic() + seconds
        self._fresh = fresh
        self._progress = progress
        self._runner = runner_named("local")

    def kernel_for(self, product: Product, card: str, title: str, searches_left: int) -> Kernel:
        first, last = (tokens * product.rows_per_token for tokens in self._tokens)
        problem, sizes, wanted = product.problem(), {"m": last} | product.sizes(), ("m", first, last)
        folder = _stored_kernel(_core.version, card, problem, sizes, wanted, float(self._seconds))
        if not self._fresh:
            with contextlib.suppress(RefusedError):
                if (stored := load(folder)).evidence == "confirmed":
                    return stored
        settings = settings_of(sizes, {}, problem)
        seconds = max((self._end - time.monotonic()) / searches_left, min(self._seconds, 1))

        def work(job: _core.Job) -> Kernel | None:
            return kernel_of(
                _core.search(job, self._runner, settings, [], wanted, seconds, self._fresh, card)
            )

        kernel = follow(work, self._progress, title)
        assert kernel is not None
        # Without that folder, the next run only takes longer.
        with contextlib.suppress(OSError, RefusedError):
            kernel.save(folder)
        return kernel


def _swap_in(kernel: Kernel, sites: Sequence[Site], layer: LayerReport) -> None:
    layer.measurements = list(kernel.measurements or [])
    if kernel.evidence != "confirmed":
        layer.remark = "left alone: the search had too little time to confirm its kernels"
        return
    rows, each = faster_ranges(layer.measurements), layer.rows_per_token
    tokens = [span for span in (range(-(-span.start // each), span[-1] // each + 1) for span in rows) if span]
    if not layer.speedups:
        layer.remark = "left alone: cuBLAS could not be timed beside it"
        return
    if not tokens:
        layer.remark = f"left alone: at best {max(layer.speedups.values()):.2f}x cuBLAS"
        return
    if (device := sites[0].product.device).type == "cuda":
        kernel._launcher.core.prepare(device.index)
    for site in sites:
        site.swap(kernel, rows)
    layer.tokens, layer.remark = tokens, ""


def optimize(
    model: torch.nn.Module,
    tokens: range | int = range(1, 65),
    seconds: float = 120,
    *,
    stack: bool = True,
    fresh: bool = False,
    progress: Progress = None,
) -> Report:
    """Searches each distinct product of the model over `tokens`, and swaps it where cuBLAS is slower.

    With `stack`, projections that share an input become one GEMM, and their outputs are views of its result.
    The same call later takes its kernels from the user's data folder, unless it is `fresh`.
    """
    from tilewright import _finding, _layers

    check_seconds(seconds)
    search = _Search(
        tokens if isinstance(tokens, range) else range(tokens, tokens + 1), seconds, fresh, progress
    )
    sites = _finding.find_sites(model, stack)
    alike: dict[Product, list[Site]] = {}
    for site in sites:
        alike.setdefault(site.product, []).append(site)
    layers = {
        product: LayerReport(
            [site.name for site in group],
            product.n,
            product.k,
            str(product.dtype).removeprefix("torch."),
            remark=f"left alone: {product.obstacle() or 'not searched'}",
            rows_per_token=product.rows_per_token,
        )
        for product, group in alike.items()
    }
    report = Report(list(layers.values()), sites)
    products = [product for product in alike if not product.obstacle()]
    for done, product in enumerate(products):
        title = f"[{done + 1}/{len(products)}] {alike[product][0].name}: "
        try:
            kernel = search.kernel_for(product, _layers.card_of(product.device), title, len(products) - done)
            _swap_in(kernel, alike[product], layers[product])
        except (RefusedError, MissingError) as error:
            layers[product].remark = f"left alone: {error}"
        except KeyboardInterrupt:
            raise Interrupted(report) from None
    return report
