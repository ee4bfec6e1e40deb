"""One schedule: its loop nest, its CUDA, its check and its timings."""

import html
import itertools
import os
from collections.abc import Iterable, Mapping

from tilewright import _core
from tilewright._worker import PathOrText, Progress, Routing, follow, runner_named, settings_of
from tilewright.errors import Diagnostic, RefusedError, WrongResultError
from tilewright.kernel import Kernel
from tilewright.results import Check, Measurement, Sweep


def read_source(source: PathOrText) -> tuple[str, str]:
    """A schedule's name and text. A string of several lines is the text itself."""
    if isinstance(source, str) and "\n" in source:
        return "schedule", source
    return os.fspath(source), _core.read_schedules(os.fspath(source))[0]


class Schedule:
    """A schedule's text or path, with the command line's common options.

    A schedule that cannot be compiled raises a RefusedError, whose `diagnostics` point into the text.
    """

    def __init__(
        self,
        source: PathOrText,
        *,
        sizes: Mapping[str, int] | None = None,
        knobs: Mapping[str, int | str] | None = None,
        problem: PathOrText | None = None,
        dtype: object = None,
        layout: str | None = None,
        arch: str | None = None,
        card: str | None = None,
        runner: str = "local",
        routing: Routing = None,
    ) -> None:
        self.name, text = read_source(source)
        self._sizes, self._knobs = dict(sizes or {}), dict(knobs or {})
        self._others = (problem, dtype, layout, arch, card, routing)
        self._runner = runner
        settings = settings_of(self._sizes, self._knobs, *self._others)
        self._core = follow(lambda job: _core.Schedule(job, runner_named(runner), self.name, text, settings))

    @property
    def text(self) -> str:
        """The schedule with its sizes, knobs, problem and architecture written in."""
        return self._core.settled_text()

    @property
    def sizes(self) -> dict[str, int]:
        return self._core.sizes()

    @property
    def knobs(self) -> dict[str, int | str]:
        knobs = self._core.knobs().items()
        return {name: int(value) if value.lstrip("-").isdigit() else value for name, value in knobs}

    @property
    def warnings(self) -> list[Diagnostic]:
        return self._core.warnings()

    def loop_nest(self) -> str:
        return self._core.loop_nest()

    def cuda(self) -> str:
        return self._core.cuda()

    def kernel(self) -> Kernel:
        """This schedule, ready to be called. It is not checked here."""
        return Kernel([self.text])

    def check(self, *, on: str | None = None, seed: int | None = None, progress: Progress = None) -> Check:
        """Runs it on random data: `on` "gpu" or "sim", by default on the GPU if there is one."""

        def work(job: _core.Job) -> Check:
            outcome = self._core.check(job, runner_named(self._runner), on or "", seed or 0)
            return Check(*(getattr(outcome, name) for name in Check.__dataclass_fields__))

        return follow(work, progress)

    def bench(self, *, progress: Progress = None) -> Measurement:
        """Checks it, then times it beside cuBLAS."""
        measurement = self.sweep(progress=progress)[0]
        if not measurement.ok:
            raise WrongResultError(measurement.error)
        return measurement

    def sweep(self, *, progress: Progress = None, **values: Iterable[int | str]) -> Sweep:
        """Times every combination of those sizes and knobs: `sweep(m=[1, 16], stages=range(2, 5))`."""
        axes, knobs = self.sizes, self.knobs
        if unknown := values.keys() - axes.keys() - knobs.keys():
            raise RefusedError(f"{self.name} has no size or knob {min(unknown)!r}")
        points = []
        for combination in itertools.product(*values.values()):
            chosen = list(zip(values, combination, strict=True))
            sizes = {**self._sizes, **{name: value for name, value in chosen if name in axes}}
            settings = {**self._knobs, **{name: value for name, value in chosen if name not in axes}}
            points.append(settings_of(sizes, settings, *self._others))
        return follow(lambda job: Sweep(self._core.sweep(job, runner_named(self._runner), points)), progress)

    def __repr__(self) -> str:
        return f"<Schedule {self.name}: " + " ".join(f"{axis}={self.sizes[axis]}" for axis in "bmnk") + ">"

    def _repr_html_(self) -> str:
        lines = [repr(self)[1:-1], "", self.loop_nest(), *map(str, self.warnings)]
        return "<pre>" + html.escape("\n".join(lines)) + "</pre>"
