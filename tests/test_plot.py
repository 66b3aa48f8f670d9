"""The plots draw the numbers that they are given."""

import numpy as np
import pytest
from matplotlib import image, pyplot
from matplotlib.figure import Figure

import fusedloss as fl
import plots
from fusedloss._names import CLASSES
from fusedloss.cli import main
from linear_problems import problem


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.mark.parametrize("name", CLASSES)
def test_each_gradient_is_the_slope_of_its_curve(name, ax):
    assert fl.plot.gradients(name, fl.plot.losses(name, ax)) is ax
    (x, values), (_, slopes) = (line.get_data() for line in ax.lines)
    assert np.median(np.abs(np.gradient(values, x) - slopes)) < 1e-4 < np.ptp(values)


def test_axes_are_made_if_none_are_given():
    pyplot.switch_backend("agg")
    ax = fl.plot.losses(["hinge", fl.Logistic()], span=(0, 1))
    np.testing.assert_allclose(ax.lines[0].get_ydata(), 1 - ax.lines[0].get_xdata())
    pyplot.close(ax.figure)
    with pytest.raises(ValueError, match="share one horizontal axis"):
        fl.plot.losses(["hinge", "mse"])


def test_curves_against_the_strength(ax):
    path = fl.LinearObjective(*problem(fl.Huber()), "mse").path([1, 0.1, 0], 2)
    np.testing.assert_array_equal(
        fl.plot.path(path, ax).lines[1].get_xydata(), np.c_[path.strengths, path.validation_cost]
    )
    ax.clear()
    fl.plot.bias_variance(
        [2, 1], [fl.BiasVariance(5, 4, 1, None), fl.BiasVariance(3, 1, 2, None)], ax
    )
    assert {line.get_label(): list(line.get_ydata()) for line in ax.lines} == {
        "total error": [3, 5],
        "bias and noise": [1, 4],
        "variance": [2, 1],
    }


def test_intervals_and_labels_that_stay_text(ax):
    y, *predictions = np.random.default_rng(0).random((3, 20))
    models = dict(zip([r"$\bad{$", "_b"], predictions, strict=True))
    result = fl.compare(y, models, "mse")
    bars = fl.plot.comparison(result, ax).collections[0].get_segments()
    np.testing.assert_allclose([bar[:, 0] for bar in bars], np.c_[result.low, result.high])
    ax.figure.draw_without_rendering()
    ax.clear()
    report = fl.evaluate(y, models, ["mse", "mae"], by=[y > 0.5, [None] * 20])
    fl.plot.report(report, ax, "mae").figure.draw_without_rendering()
    np.testing.assert_array_equal([bar[0].get_xdata() for bar in ax.containers], report.mean[:, 1])
    assert len(ax.get_legend().get_texts()) == 2


def test_the_command_and_the_pictures_of_the_manual(tmp_path, capsys):
    pyplot.switch_backend("agg")
    plots.main(tmp_path)
    assert (
        main(
            [
                "plot",
                "mse",
                "hinge",
                "quantile:quantile=0.1/0.9",
                "--output",
                str(tmp_path / "t.png"),
            ]
        )
        == 0
    )
    assert [image.imread(file).std() > 0.05 for file in tmp_path.iterdir()] == [True] * 5
    with pytest.raises(SystemExit, match="2"):
        main(["plot", "mse", "--output", str(tmp_path / "absent" / "t.png")])
    assert "cannot write" in capsys.readouterr().err
