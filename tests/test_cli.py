import subprocess
import sys

import numpy as np
import pytest

import fusedloss as fl
from fusedloss._names import CLASSES
from fusedloss.cli import bench, eager_formulas, main


def test_info():
    output = subprocess.check_output([sys.executable, "-m", "fusedloss", "info"], text=True)
    assert f"isa: {fl.info()['isa']}\n" in output
    assert f"openmp: {fl.info()['openmp']}\n" in output


@pytest.mark.parametrize(("dtype", "bound"), [("float64", 1e-14), ("float32", 1e-5)])
def test_bench_reports_every_loss(capsys, monkeypatch, dtype, bound):
    monkeypatch.setattr(bench, "_TURN_SECONDS", 1e-3)
    monkeypatch.setattr(bench, "_PAUSE_SECONDS", 0)
    assert main(["bench", "--size", "1e3", "--dtype", dtype]) == 0
    output = capsys.readouterr().out
    assert f"instruction set: {fl.info()['isa']}, threads: {fl.get_num_threads()}" in output
    rows = {words[0]: words[1:] for words in map(str.split, output.splitlines()) if words}
    for name in CLASSES:
        assert rows[name][2].endswith("x")
        assert float(rows[name][3]) < bound


@pytest.mark.parametrize(
    "name",
    [
        *CLASSES,
        *("huber:delta=0.3", "pseudo_huber:delta=2", "cauchy:scale=3", "focal:gamma=1.5"),
        *("quantile:quantile=0.2", "quantile:quantile=0.1/0.6", "expectile:expectile=0.9"),
        *("epsilon_insensitive:epsilon=0.7", "squared_epsilon_insensitive:epsilon=0.7"),
        *(f"tweedie_{x}:power={p}" for x in ("deviance", "log_link") for p in (0, 1, 1.2, 2, 3)),
    ],
)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_bench_races_the_same_job_in_the_same_type(name, dtype):
    loss = fl.get_loss(name)
    y, z = bench._data(loss, 1000, dtype)
    value, grad = eager_formulas.formula_of(loss)(np, y, z, 1 / len(y))
    assert grad.dtype == dtype
    assert bench._disagreement((value, grad), loss.value_and_grad(y, z)) < 1e3 * np.finfo(dtype).eps


@pytest.mark.parametrize(
    "name", ["focal:alpha=0", "softmax_cross_entropy:ignore_index=0", "pseudo_huber:delta=1e30"]
)
def test_bench_shows_no_ratio_without_a_rival(capsys, name):
    assert main(["bench", name, "--size", "100"]) == 0
    output = capsys.readouterr().out
    assert "geometric mean" not in output
    assert output.splitlines()[4].split()[1::2] == ["-", "-"]


@np.errstate(invalid="ignore")
def test_bench_hides_no_disagreement():
    wanted = 1.0, np.array([np.inf, 2.0])
    assert bench._disagreement((1.0, np.array([np.inf, 3.0])), wanted) == 0.5
    assert np.isnan(bench._disagreement((1.0, np.array([np.inf, np.nan])), wanted))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["bench", "poisson"], "is ambiguous"),
        (["bench", "--size", "0"], "at least 1"),
        (["bench", "--size", "1e12"], "--size must be at most"),
        ([], "COMMAND"),
    ],
)
def test_bad_arguments(capsys, arguments, message):
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    output = capsys.readouterr()
    assert message in output.err
    assert not output.out


def test_help_says_what_each_loss_takes(capsys):
    with pytest.raises(SystemExit):
        main(["--help"])
    assert "losses that take probabilities:\n  binary_cross_entropy" in capsys.readouterr().out
