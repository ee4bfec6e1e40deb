#!/usr/bin/env python3
"""On a GPU host with the package and transformers, times a decoding step with and without `optimize`.

Each model has eight layers and random weights. The script prints each report on stderr, and the times as
JSON, from which scripts/figures.py makes the table in docs/python.md.
"""

import argparse
import copy
import functools
import json
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
import transformers

import tilewright

TOKENS = (1, 32)
ROUNDS = 101
MOST_LOGITS_ERROR = 0.05
MODELS = {
    "Llama-3-8B": transformers.LlamaConfig(
        num_hidden_layers=8, intermediate_size=14336, num_key_value_heads=8, vocab_size=128256
    ),
    "Qwen3-30B-A3B": transformers.Qwen3MoeConfig(num_hidden_layers=8, head_dim=128),
}


def microseconds_in_turns(calls: Sequence[Callable[[], object]]) -> list[float]:
    """Each call's median. In eager mode the host is the bound, and its speed drifts over seconds."""
    rounds: list[list[float]] = [[] for _ in calls]
    for _ in range(ROUNDS):
        for call, times in zip(calls, rounds, strict=True):
            start = time.perf_counter()
            call()
            torch.cuda.synchronize()
            times.append(1e6 * (time.perf_counter() - start))
    return [round(statistics.median(times), 1) for times in rounds]


def compare(plain: torch.nn.Module, optimized: torch.nn.Module, ids: torch.Tensor) -> dict[str, float]:
    steps = [functools.partial(model, ids, use_cache=False) for model in (plain, optimized)]
    eager = microseconds_in_turns(steps)
    graphs, logits = [torch.cuda.CUDAGraph() for _ in steps], []
    for graph, step in zip(graphs, steps, strict=True):
        with torch.cuda.graph(graph):
            logits.append(step().logits)
    replayed = microseconds_in_turns([graph.replay for graph in graphs])
    expected, found = (each.float() for each in logits)
    return {
        "pytorch_eager_us": eager[0],
        "eager_us": eager[1],
        "pytorch_graph_us": replayed[0],
        "graph_us": replayed[1],
        "logits_error": float((found - expected).norm() / expected.norm()),
    }


def time_model(name: str, seconds: float) -> Iterator[dict[str, Any]]:
    config = MODELS[name]
    with torch.device("cuda"):
        plain = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()
    optimized = copy.deepcopy(plain)
    print(tilewright.optimize(optimized, range(1, max(TOKENS) + 1), seconds), file=sys.stderr, flush=True)
    for tokens in TOKENS:
        ids = torch.randint(config.vocab_size, (tokens, 1), device="cuda")
        yield {"model": name, "seconds": seconds, "tokens": tokens} | compare(plain, optimized, ids)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", action="append", choices=MODELS, help="by default, all")
    parser.add_argument("--seconds", type=float, default=120, help="for each model's search")
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit("PyTorch finds no GPU")
    torch.manual_seed(0)
    with torch.no_grad():
        rows = [row for name in arguments.model or MODELS for row in time_model(name, arguments.seconds)]
    libraries = {"torch": torch.__version__, "transformers": transformers.__version__}
    head = {"format": "tilewright-decoding", "version": 1, "device": torch.cuda.get_device_name()}
    print(json.dumps(head | {"libraries": libraries, "results": rows}, indent=1))
    if not all(row["logits_error"] < MOST_LOGITS_ERROR for row in rows):
        sys.exit("an optimized model's logits differ from PyTorch's")


if __name__ == "__main__":
    main()
