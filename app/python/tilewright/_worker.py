"""Starts the worker process, and follows long calls into the core."""

import contextlib
import importlib.util
import operator
import os
import sys
import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, wait
from pathlib import Path
from typing import TypeVar

from tilewright import _core
from tilewright.errors import Interrupted, RefusedError

T = TypeVar("T")
PathOrText = str | os.PathLike[str]
Routing = PathOrText | Iterable[int] | None
# True or False for a line on standard error or none, None for one in a terminal or notebook, or a listener.
Progress = bool | Callable[[str], None] | None

PROGRAM = str(Path(__file__).parent / "bin" / "tilewright-cli")
_SECONDS_BETWEEN_REPORTS = 0.25
_LARGEST_SIZE = 1 << 40


def _offer_nvidia_wheels() -> None:
    """The core and its workers read this variable when they first need NVRTC or cuBLAS."""
    nvidia = importlib.util.find_spec("nvidia")
    roots = list(nvidia.submodule_search_locations or []) if nvidia else []
    folders = [Path(root, name) for name in ("cu13", "cuda_nvrtc") for root in roots]
    if found := [str(folder) for folder in folders if any(folder.glob("lib/libnvrtc.so.*"))]:
        os.environ.setdefault("TILEWRIGHT_TOOLKITS", ":".join(found))


_offer_nvidia_wheels()


def runner_named(name: str) -> _core.Runner:
    """Its worker starts on first use, and ends with it, which frees the worker's share of the GPU."""
    return _core.Runner(name, PROGRAM)


def size_of(name: str, value: object) -> int:
    if not hasattr(value, "__index__") or isinstance(value, bool):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    size = operator.index(value)
    if not 0 <= size <= _LARGEST_SIZE:
        raise RefusedError(f"{name} is {size}; it must be from 0 to {_LARGEST_SIZE:,}")
    return size


def _routing_words(routing: Routing) -> str:
    if routing is None or isinstance(routing, str | os.PathLike):
        return os.fspath(routing or "")
    return "counts=" + ",".join(str(operator.index(count)) for count in routing)


def settings_of(
    sizes: Mapping[str, object],
    knobs: Mapping[str, object],
    problem: PathOrText | None = None,
    dtype: object = None,
    layout: str | None = None,
    arch: str | None = None,
    card: str | None = None,
    routing: Routing = None,
) -> _core.Settings:
    return _core.Settings(
        {name: size_of(name, size) for name, size in sizes.items()},
        {name: str(int(value) if isinstance(value, bool) else value) for name, value in knobs.items()},
        os.fspath(problem or ""),
        "" if dtype is None else getattr(dtype, "__name__", str(dtype)),
        layout or "",
        arch or "",
        card or "",
        _routing_words(routing),
    )


class _ProgressLine:
    def __init__(self, progress: Progress) -> None:
        is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        self._listener = progress if callable(progress) else None
        self._prints = progress is True or (progress is None and is_watched)
        self._shown = ""

    def show(self, status: str) -> None:
        if status == self._shown:
            return
        if self._listener and status:
            self._listener(status)
        if self._prints:
            print(f"\r{status:<{len(self._shown)}}", end="" if status else "\r", file=sys.stderr, flush=True)
        self._shown = status


def follow(work: Callable[[_core.Job], T], progress: Progress = None, title: str = "") -> T:
    """Runs `work` on a thread of its own, since only the main thread hears Ctrl-C, and only while in Python.

    Ctrl-C stops the job. What `work` then returns becomes the `result` of an `Interrupted`.
    """
    job = _core.Job()
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(work(job))
        except BaseException as error:
            outcome.set_exception(error)

    line = _ProgressLine(progress)
    thread = threading.Thread(target=run, name="tilewright")
    try:
        thread.start()
        while not wait([outcome], _SECONDS_BETWEEN_REPORTS).done:
            line.show(title + job.status())
    except KeyboardInterrupt:
        job.stop()
        finished = None
        with contextlib.suppress(Exception):
            finished = outcome.result() if thread.ident else None
        raise Interrupted(finished) from None
    finally:
        job.stop()
        line.show("")
    return outcome.result()
