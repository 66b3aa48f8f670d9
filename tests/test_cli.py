import subprocess
import sys

import pytest

import fusedloss as fl
from fusedloss._names import CLASSES
from fusedloss.cli import bench, main


def test_info():
    output = subprocess.check_output([sys.executable, "-m", "fusedloss", "info"], text=True)
    assert f"isa: {fl.info()['isa']}\n" in output
    assert f"openmp: {fl.info()['openmp']}\n" in output


@pytest.mark.parametrize(("dtype", "bound"), [("float64", 1e-14), ("float32", 1e-5)])
def test_bench_reports_every_loss(capsys, monkeypatch, dtype, bound):
    monkeypatch.setattr(bench, "_TURN_SECONDS", 1e-3)
    assert main(["bench", "--size", "1e3", "--dtype", dtype]) == 0
    output = capsys.readouterr().out
    assert f"instruction set: {fl.info()['isa']}, threads: {fl.get_num_threads()}" in output
    rows = {words[0]: words[1:] for words in map(str.split, output.splitlines()) if words}
    for name in CLASSES:
        assert rows[name][2].endswith("x")
        assert float(rows[name][3]) < bound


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
