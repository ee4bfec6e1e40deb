import importlib.metadata
import importlib.util
import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from schedules import ROOT, small

import tilewright
from tilewright import Schedule


def test_settings_reach_the_nest_and_the_code() -> None:
    schedule = Schedule(small(m="5"), sizes={"m": 64}, knobs={"rows": 4})
    assert schedule.sizes == {"b": 1, "m": 64, "n": 24, "k": 16}
    assert schedule.knobs == {"rows": 4}
    assert "for mo in 0..16" in schedule.loop_nest()
    assert "__global__" in schedule.cuda()
    assert Schedule(schedule.text).cuda() == schedule.cuda()


def test_a_problem_replaces_the_schedules_own() -> None:
    schedule = Schedule(small(), problem="linear_residual")
    assert schedule.kernel().arguments == ["A", "B", "bias", "R"]


def test_a_path_is_read() -> None:
    assert "wgmma" in Schedule(ROOT / "samples" / "hopper_persistent.tw").cuda()
    with pytest.raises(tilewright.RefusedError, match=r"absent\.tw"):
        Schedule("absent.tw")


def test_a_refusal_carries_its_diagnostics() -> None:
    with pytest.raises(tilewright.RefusedError, match="schedule:10:") as caught:
        Schedule(small().replace("split(m", "split(q"))
    first = caught.value.diagnostics[0]
    assert (first.line, first.severity) == (10, "error")
    assert "'q'" in first.message
    with pytest.raises(ValueError, match="there is no size 'tokens'"):
        Schedule(small(), sizes={"tokens": 1})
    with pytest.raises(ValueError, match="m is -1"):
        Schedule(small(), sizes={"m": -1})


def test_without_a_gpu_a_check_is_simulated_and_nothing_is_timed() -> None:
    check = Schedule(small()).check(seed=7)
    assert (check.ok, check.ran_on, check.seed) == (True, "sim", 7)
    assert check.relative_error <= check.bound
    with pytest.raises(tilewright.MissingError, match=r"driver|GPU|Toolkit"):
        Schedule(small()).bench()


@pytest.mark.usefixtures("pretended_gpu")
def test_a_sweep_is_plotted_and_saved(tmp_path: Path) -> None:
    schedule = Schedule(small() + "param stages = 2\n")
    assert schedule.bench().speedup == pytest.approx(120 / 110, rel=1e-4)
    sweep = schedule.sweep(stages=[2, 3])
    assert [point.us for point in sweep] == [110, 100]
    assert "stages=3" in "".join(ElementTree.fromstring(sweep._repr_svg_() or "").itertext())
    sweep.save(tmp_path / "results.json")
    assert json.loads((tmp_path / "results.json").read_text())["format"] == "tilewright-results"
    assert [point.sizes["m"] for point in schedule.sweep(m=range(1, 3))] == [1, 2]
    with pytest.raises(ValueError, match="no size or knob 'warps'"):
        schedule.sweep(warps=[1])


def test_a_notebook_shows_the_nest_as_text(tmp_path: Path) -> None:
    (tmp_path / "<b>.tw").write_text(small())
    page = Schedule(tmp_path / "<b>.tw")._repr_html_()
    assert "&lt;b&gt;.tw" in page
    assert "for mo in" in page


def test_the_wheel_has_the_cores_version() -> None:
    try:
        assert importlib.metadata.version("tilewright") == tilewright.__version__
    except importlib.metadata.PackageNotFoundError:
        pytest.skip("the package is not installed")


def test_the_command_line_compiles_with_nvidias_wheel(monkeypatch: pytest.MonkeyPatch) -> None:
    nvidia = importlib.util.find_spec("nvidia")
    roots = list(nvidia.submodule_search_locations or []) if nvidia else []
    if not any(any(Path(root).glob("*/lib/libnvrtc.so.*")) for root in roots):
        pytest.skip("NVRTC's wheel is not installed")
    monkeypatch.delenv("CUDAToolkit_ROOT", raising=False)
    command = [sys.executable, "-m", "tilewright"]
    devices = subprocess.run([*command, "devices"], capture_output=True, text=True, check=False).stdout
    if "built without the CUDA Toolkit" in devices:
        pytest.skip("this build cannot compile")
    assert any(root in devices for root in roots)
    assert "registers" in subprocess.check_output(
        [*command, "compile", ROOT / "samples/tma_matmul.tw"], text=True
    )


def test_pytorch_is_not_imported() -> None:
    program = "import sys, tilewright; print('torch' in sys.modules, 'numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False False\n"
