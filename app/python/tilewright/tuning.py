"""The search for a problem's fastest kernels."""

import warnings
from collections.abc import Mapping, Sequence

from tilewright import _core
from tilewright._worker import PathOrText, Progress, Routing, follow, runner_named, settings_of, size_of
from tilewright.errors import RefusedError
from tilewright.kernel import Kernel
from tilewright.results import Sweep
from tilewright.schedule import read_source

Size = int | range | None


def bounds_of(name: str, sizes: range) -> tuple[str, int, int]:
    """A range's least and greatest sizes. Those between are served too, whatever its step."""
    if not sizes or min(sizes[0], sizes[-1]) < 1:
        raise RefusedError(f"{name} is {sizes}; it must hold sizes from 1 up, as range(1, 257) does")
    return name, min(sizes[0], sizes[-1]), size_of(name, max(sizes[0], sizes[-1]))


def check_seconds(seconds: float) -> None:
    if not 0 < seconds < 1e7:
        raise RefusedError(f"seconds is {seconds}; it must be above 0")


def kernel_of(found: _core.Found) -> Kernel | None:
    if not found.schedules:
        return None
    return Kernel(found.schedules, found.evidence, Sweep(found.results))


def tune(
    problem: PathOrText | None = None,
    *,
    b: Size = None,
    m: Size = None,
    n: Size = None,
    k: Size = None,
    seconds: float = 30,
    dtype: object = None,
    layout: str | None = None,
    schedules: Sequence[PathOrText] = (),
    knobs: Mapping[str, int | str] | None = None,
    arch: str | None = None,
    card: str | None = None,
    runner: str = "local",
    fresh: bool = False,
    progress: Progress = None,
    routing: Routing = None,
) -> Kernel:
    """Searches the built-in schedules, or those given, for a problem: a name, a path or its text.

    Without a problem it is a plain product of that `dtype` and `layout`. One size may be a range, which a few
    kernels then serve together. The search resumes from the results store, unless it is `fresh`. Without a
    GPU it warns, and gives the cost model's choice. A problem with groups is timed with that `routing`: the
    rows of each group, a file of them, or words such as "skew=1.2".
    """
    check_seconds(seconds)
    given = {axis: size for axis, size in zip("bmnk", (b, m, n, k), strict=True) if size is not None}
    ranges = [bounds_of(axis, size) for axis, size in given.items() if isinstance(size, range)]
    if len(ranges) > 1:
        raise RefusedError(f"{ranges[0][0]} and {ranges[1][0]} are both ranges; only one size may be")
    if problem is None and not schedules and (missing := [axis for axis in "mnk" if axis not in given]):
        raise TypeError(f"tune() needs the size {missing[0]}")
    sizes = {**given, **{axis: last for axis, _, last in ranges}}
    settings = settings_of(sizes, knobs or {}, problem, dtype, layout, arch, card, routing)
    sources = [read_source(source) for source in ([schedules] if isinstance(schedules, str) else schedules)]
    remarks: list[str] = []

    def work(job: _core.Job) -> Kernel | None:
        wanted = ranges[0] if ranges else None
        found = _core.search(job, runner_named(runner), settings, sources, wanted, seconds, fresh, "")
        remarks.extend(dict.fromkeys(found.warnings))
        return kernel_of(found)

    kernel = follow(work, progress)
    for remark in remarks:
        warnings.warn(remark, stacklevel=2)
    assert kernel is not None
    return kernel
