"""The docs' tables are those of their results files, and scripts/figures.py gets made-up ones right."""

import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "scripts/figures.py"


def figures(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run([sys.executable, SCRIPT, *arguments], capture_output=True, text=True, check=False)


class Figures(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.root = Path(folder.name)
        (self.root / "docs/results").mkdir(parents=True)
        self.readme = self.root / "README.md"
        self.readme.write_text('Before\n<!-- figures: summary "a=A list" -->\nstale\n<!-- end -->\nAfter\n')

    def part(self, name: str, ratios: list[float | None], method: str = "after-kernel") -> Path:
        rows = [{"b": 1, "m": 2, "n": 3, "k": 4, "speedup": ratio, "source": 0} for ratio in ratios]
        head = {"device": "GPU", "libraries": {"driver": "1", "cuBLAS": "2"}, "method": method}
        (self.root / name).write_text(json.dumps(head | {"results": rows, "sources": [{"name": name}]}))
        return self.root / name

    def test_the_docs_match_their_files(self) -> None:
        checked = figures("--check")
        self.assertEqual(checked.returncode, 0, checked.stdout + checked.stderr)

    def test_a_run_in_parts_is_joined_and_summarised(self) -> None:
        self.assertEqual(figures("--root", self.root, "--check").returncode, 1)
        figures("--root", self.root, "--keep", "a", self.part("x", [0.5, 1.0]), self.part("y", [16.0]))
        self.assertRegex(
            self.readme.read_text(),
            r"(?s)^Before.*\| A list \| 3 \| 2.00 \| 1.00 \| 0.50 \| 1 \|\n<!-- end -->\nAfter",
        )
        kept = json.loads((self.root / "docs/results/a.json").read_text())
        self.assertEqual([row["source"] for row in kept["results"]], [0, 0, 1])
        self.assertEqual(figures("--root", self.root, "--check").returncode, 0)

    def test_the_cost_model_is_scored_by_its_error_and_its_first_choice(self) -> None:
        def problem(first_us: float, count: int = 10) -> dict[str, object]:
            timings = [["0", 90, first_us], *[["1", 105, 100]] * (count - 1)]
            return {"a.tw": {"knobs": "x", "timings": timings}}

        problems = {"near": problem(109), "far": problem(111), "too few": problem(200, 2)}
        (self.root / "docs/results/cost_model.json").write_text(json.dumps({"a": problems}))
        self.readme.write_text('<!-- figures: model "a=A list" -->\n<!-- end -->\n')
        figures("--root", self.root)
        self.assertIn("| A list | 22 | 5% | 16% | 1 of 2 |", self.readme.read_text())

    def test_a_decoding_step_is_held_against_pytorch_s(self) -> None:
        self.readme.write_text("<!-- figures: decoding -->\n<!-- end -->\n")
        figures("--root", self.root)
        self.assertIn("Not measured", self.readme.read_text())
        times = {"pytorch_graph_us": 1500, "graph_us": 1200, "pytorch_eager_us": 900, "eager_us": 1000}
        row = {"model": "M", "seconds": 60.0, "tokens": 4, "logits_error": 0.02} | times
        results = {"device": "NVIDIA GPU", "libraries": {"torch": "2"}, "results": [row]}
        (self.root / "docs/results/decoding.json").write_text(json.dumps(results))
        figures("--root", self.root)
        self.assertIn("| M | 60 | 4 | 1,200 | 1.25 | 1,000 | 0.90 | 2.0% |", self.readme.read_text())

    def test_methods_do_not_mix(self) -> None:
        parts = self.part("x", [1.0]), self.part("y", [1.0], "back-to-back")
        self.assertIn("libraries or method", figures("--root", self.root, "--keep", "a", *parts).stderr)

    def test_a_failed_row_is_not_left_out_of_a_summary(self) -> None:
        kept = figures("--root", self.root, "--keep", "a", self.part("x", [1.0, None]))
        self.assertIn("has no time beside its baseline's", kept.stderr)


if __name__ == "__main__":
    unittest.main()
