"""`tilewright-cli shapes config.json` against the weights of the models that transformers builds."""

import csv
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

FAMILIES = (
    "llama mistral mixtral qwen2 qwen2_moe qwen3 qwen3_moe gemma gemma2 gemma3_text gpt2 deepseek_v3 gpt_oss"
)


@pytest.mark.parametrize("family", FAMILIES.split())
def test_the_rows_hold_every_weight(family: str, tmp_path: Path) -> None:
    config = transformers.AutoConfig.for_model(family, num_hidden_layers=4, tie_word_embeddings=False)
    config.save_pretrained(tmp_path)
    with torch.device("meta"):
        model = transformers.AutoModelForCausalLM.from_config(config)
    columns: Counter[int] = Counter()
    for name, weight in model.named_parameters():
        if weight.dim() < 2 or name.endswith(("bias", "embed_tokens.weight", "wte.weight", "wpe.weight")):
            continue
        is_transposed = ".c_" in name or (family == "gpt_oss" and ".experts." in name)
        k = weight.shape[-2 if is_transposed else -1]
        columns[k] += weight.numel() // k

    command = [sys.executable, "-m", "tilewright", "shapes", str(tmp_path)]
    listed: Counter[int] = Counter()
    for row in csv.DictReader(subprocess.check_output(command, text=True).splitlines()):
        weights = int(row["b"]) * int(row["count"]) * (2 if row.get("problem") == "gated" else 1)
        listed[int(row["k"])] += int(row["n"]) * weights
    assert listed == columns
