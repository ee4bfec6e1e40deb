"""The tests see no GPU and none of the user's files, so they do the same on every machine."""

import os
from pathlib import Path

import pytest

from tilewright import _worker

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(autouse=True, scope="session")
def _no_gpu() -> None:
    os.environ["CUDA_VISIBLE_DEVICES"] = ""


@pytest.fixture(autouse=True)
def _own_folders(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    for name in ("XDG_DATA_HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(tmp_path / name))


@pytest.fixture
def pretended_gpu(monkeypatch: pytest.MonkeyPatch) -> None:
    """The mock worker of tests/worker has an H100, on which it makes up times."""
    worker = ROOT / "build" / "bin" / "test-worker"
    if not worker.exists():
        pytest.skip("scripts/test has not built the mock worker")
    monkeypatch.setattr(_worker, "PROGRAM", str(worker))
    monkeypatch.setenv("PRETEND_CARDS", "H100")
