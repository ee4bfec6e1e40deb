from collections.abc import Mapping, Sequence

from tilewright.errors import Diagnostic

version: str

class Job:
    def stop(self) -> None: ...
    def status(self) -> str: ...

class Runner:
    def __init__(self, name: str, worker: str, /) -> None: ...

class Settings:
    def __init__(
        self,
        sizes: Mapping[str, int],
        knobs: Mapping[str, str],
        problem: str,
        dtype: str,
        layout: str,
        arch: str,
        card: str,
        routing: str,
        /,
    ) -> None: ...

class CheckOutcome:
    ok: bool
    ran_on: str
    device: str
    seed: int
    relative_error: float
    bound: float
    failure: str
    notes: list[str]
    inconclusive: bool

class Schedule:
    def __init__(self, job: Job, runner: Runner, name: str, text: str, settings: Settings, /) -> None: ...
    def settled_text(self) -> str: ...
    def sizes(self) -> dict[str, int]: ...
    def knobs(self) -> dict[str, str]: ...
    def warnings(self) -> list[Diagnostic]: ...
    def loop_nest(self) -> str: ...
    def cuda(self) -> str: ...
    def check(self, job: Job, runner: Runner, on: str, seed: int, /) -> CheckOutcome: ...
    def sweep(self, job: Job, runner: Runner, points: Sequence[Settings], /) -> str: ...

class Found:
    schedules: list[str]
    evidence: str
    results: str
    warnings: list[str]

class PlannedCall:
    workspace_bytes: int
    zeroed_bytes: int
    is_last_resort: bool
    def enqueue(
        self, tensors: Sequence[int], scalars: Sequence[float], workspace: int, zeroed: bool, stream: int, /
    ) -> None: ...
    def capture_of(self, stream: int, /) -> int: ...
    def wait_for(self, stream: int, /) -> None: ...
    def simulate(self, job: Job, tensors: Sequence[int], scalars: Sequence[float], /) -> None: ...

class PackedTensor:
    bytes: int
    form: str

class Launcher:
    def tensors(self) -> list[tuple[str, str, tuple[int, ...], str, bool, int]]: ...
    def scalars(self) -> list[str]: ...
    def fixed_sizes(self) -> dict[str, int]: ...
    def results(self) -> list[tuple[int, bool]]: ...
    def declarations(self) -> str: ...
    def prepare(self, device: int, /) -> None: ...
    def packed_copy(
        self, tensor: int, bmnk: Sequence[int], strides: Sequence[int], /
    ) -> PackedTensor | None: ...
    def pack(self, device: int, copy: PackedTensor, declared: int, packed: int, stream: int, /) -> None: ...
    def plan(
        self,
        device: int,
        bmnk: Sequence[int],
        strides: Sequence[Sequence[int]],
        alignments: Sequence[int],
        packed: Sequence[int],
        /,
    ) -> PlannedCall: ...

def read_schedules(path: str, /) -> list[str]: ...
def search(
    job: Job,
    runner: Runner,
    settings: Settings,
    sources: Sequence[tuple[str, str]],
    range: tuple[str, int, int] | None,
    seconds: float,
    fresh: bool,
    device: str,
) -> Found: ...
def describe_array(array: object) -> tuple[int, tuple[int, ...], tuple[int, ...], str, str, object]: ...
def has_gpu() -> bool: ...
def open_launcher(runner: Runner, schedules: Sequence[str], /) -> Launcher: ...
