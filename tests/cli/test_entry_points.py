import json
import math
import subprocess
import sys
from unittest import mock

import pytest

import benchmarks.data
from benchmarks import ROWS, measure
from benchmarks import cli as benchmark
from benchmarks.measuring import at_sizes
from helpers import ROOT, run_dec


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=False)


def test_help_and_divisions_load_no_torch():
    done = python("-X", "importtime", "-m", "dec", "--help")
    assert "predict" in done.stdout
    assert (
        "torch" not in done.stderr + python("-X", "importtime", "-c", "import dec.division").stderr
    )


def test_without_detectron2_the_error_says_how_to_get_it():
    code = """
import sys
class Absent:
    def find_spec(self, name, *rest):
        if name == "detectron2":
            raise ModuleNotFoundError(name=name)
sys.meta_path.insert(0, Absent())
from dec.cli import main
sys.exit(main(["run", "--config-file", "demo.yaml"]))
"""
    done = python("-c", code)
    assert done.returncode == 1
    assert done.stderr.startswith("error: detectron2 is not installed")
    assert "conda-forge detectron2" in done.stderr or "detectron2.git" in done.stderr


def test_train_net_reports_a_fault_in_one_line(recipe, tmp_path):
    settings = ["OUTPUT_DIR", tmp_path, "SOLVER.BASE_LR", "1e30", "SOLVER.OPTIMIZER", "SGD"]
    done = python(ROOT / "tools/train_net.py", "--config-file", recipe, *settings)
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith("error: Training stopped: loss_")
    assert "Traceback" not in done.stderr


def test_every_row_of_the_benchmark_runs(capsys):
    assert benchmark.main(["--json", "--quick"]) == 0
    ratios = json.loads(capsys.readouterr().out)
    assert list(ratios) == list(ROWS)
    assert all(0 < ratio < math.inf for ratio in ratios.values())


def test_a_ratio_is_the_baselines_time_over_ours_at_the_last_size():
    found = at_sizes({(1, 2): (0.3, 0.1), (2, 4): (0.8, 0.1)}.get, [(1, 2), (2, 4)])
    assert str(found) == "8.00x (2x1: 300.0 ms to 100.0 ms, 3.0x; 4x2: 800.0 ms to 100.0 ms, 8.0x)"


@pytest.mark.parametrize(
    ("row", "baseline"), [("load", "DatasetMapper"), ("score", "SemSegEvaluator")]
)
def test_a_row_puts_the_stock_class_on_the_baselines_side(monkeypatch, row, baseline):
    """On a clock that ticks once for any work, and nine times more if the stock class took part."""
    stock, used = getattr(benchmarks.data, baseline), []
    method = "__call__" if row == "load" else "process"
    original = getattr(stock, method)
    monkeypatch.setattr(stock, method, lambda *x: used.append(1) or original(*x))

    def ticks(work, repeats=3):
        used.clear()
        work()
        return 10.0 if used else 1.0

    monkeypatch.setattr(benchmarks.data, "seconds", ticks)
    [(_, found)] = measure([row], quick=True)
    assert found.ratio == pytest.approx(10)


def test_a_download_prints_no_telemetry_traceback(tmp_path):
    code = """
import functools, http.server, os, sys, threading
os.environ.update(FVCORE_CACHE=sys.argv[1] + "/cache", no_proxy="127.0.0.1")
from dec.modeling.weights import fetch_weights
handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=sys.argv[1])
server = http.server.HTTPServer(("127.0.0.1", 0), handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(fetch_weights(f"http://127.0.0.1:{server.server_port}/served/a.pth").read_text())
"""
    (tmp_path / "served").mkdir()
    (tmp_path / "served/a.pth").write_text("weights")
    done = python("-c", code, tmp_path)
    assert done.stdout == "weights\n"
    assert "Traceback" not in done.stderr


def test_distill_is_run_with_a_teacher(recipe):
    options = ["--config-file", recipe, "--target", "a", "--baselines", "SEED", 3]
    with mock.patch("dec.api.run_recipe", return_value={}) as run_recipe:
        assert [run_dec("distill", "teacher", *options), run_dec("run", *options)] == [0, 0]
    distilled, plain = run_recipe.call_args_list
    plain.args[0].DEC.TEACHER = "teacher"
    assert distilled == plain
