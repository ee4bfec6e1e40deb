"""The method `after-kernel` of docs/measuring.md, for calls that are made from Python."""

import statistics
import time
from collections.abc import Callable, Sequence

import torch

Call = Callable[[], object]

_SAMPLES = 10
_NEIGHBOUR_SAMPLES = 5
_REPLAY_US = 400
_MOST_CALLS = 128
_GATE_CYCLES = 1_000_000


def calls_per_graph(call_us: float, most_sets: int) -> int:
    return max(1, min(round(_REPLAY_US / call_us), most_sets, _MOST_CALLS))


class Stopwatch:
    """It moves the thread to a stream that can be captured. A process that uses two launches more slowly."""

    def __init__(self) -> None:
        torch.cuda.set_stream(torch.cuda.Stream())
        l2_bytes = torch.cuda.get_device_properties(torch.cuda.current_device()).L2_cache_size
        self._filler = torch.ones(max(2 * l2_bytes, 128 << 20) // 4, device="cuda")
        self._neighbours_data = torch.zeros(4096, device="cuda").add_(1)

    def _sampler(self, calls: Sequence[Call], after_kernel: bool) -> Callable[[], float]:
        """Each sample is a replay on a cold L2, with none of the host's time in it."""
        graph = torch.cuda.CUDAGraph()
        # While these last, no call is given the memory of another's result.
        results = []
        graph.capture_begin()
        try:
            for call in calls:
                if after_kernel:
                    self._neighbours_data.add_(1)
                results.append(call())
        finally:
            graph.capture_end()
        graph.replay()

        def sample() -> float:
            start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
            self._filler.sum()
            torch.cuda._sleep(_GATE_CYCLES)
            start.record()
            graph.replay()
            end.record()
            end.synchronize()
            milliseconds = float(start.elapsed_time(end))
            time.sleep(min(4 * milliseconds / 1000, 0.1))
            return 1000 * milliseconds / len(results)

        return sample

    def lone_call_us(self, call: Call) -> float:
        return max(self._sampler([call], False)() - 2.4, 1)

    def sample_in_turns(self, sides: Sequence[Sequence[Call]]) -> list[list[float]]:
        """Each side's microseconds a call. A side has one call for each set of tensors."""
        samplers = [self._sampler(calls, True) for calls in sides]
        neighbour_us = {}
        for count in {len(calls) for calls in sides}:
            alone = self._sampler([lambda: None] * count, True)
            neighbour_us[count] = statistics.median(alone() for _ in range(_NEIGHBOUR_SAMPLES))
        samples: list[list[float]] = [[] for _ in sides]
        for turn in range(_SAMPLES):
            for i in ((turn + step) % len(sides) for step in range(len(sides))):
                us = samplers[i]()
                samples[i].append(max(us - neighbour_us[len(sides[i])], us / 16))
        return samples
