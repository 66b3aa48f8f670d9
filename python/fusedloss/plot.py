"""Pictures of losses and results. Each function returns the Axes that it was given, or new ones."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fusedloss import _extras
from fusedloss._inputs import Array
from fusedloss._loss.base import Loss
from fusedloss.evaluation import BiasVariance, Comparison, Report
from fusedloss.evaluation.entries import Losses, checked_losses
from fusedloss.evaluation.text import shown
from fusedloss.linear import Path

__all__ = ["bias_variance", "comparison", "gradients", "losses", "path", "report"]

_MOST_ROWS = 200
# The horizontal axis of each family of losses, and its range.
_AXES = {
    "residual": ("residual: prediction - target", (-3, 3)),
    "margin": ("margin: the score in favour of the true class", (-2, 3)),
    "chance": ("probability of the true class", (0.05, 1)),
    "logits": ("how far one of two logits lies above its target", (-3, 3)),
    "mean": ("predicted mean, for a target of 1", (0.2, 3)),
    "log mean": ("log of the predicted mean, for a target of 1", (-2, 2)),
}


def _axes(ax: Any) -> Any:
    return ax or _extras.require("matplotlib.pyplot", "plot").subplots(layout="constrained")[1]


def _text(label: Any) -> str:
    """Matplotlib would take what lies between two dollar signs for a formula."""
    return shown(label, True).replace("$", r"\$")


def _families(given: Losses) -> dict[str, list[tuple[str, Any]]]:
    families: dict[str, list[tuple[str, Any]]] = {}
    for each in given if isinstance(given, list | tuple) else [given]:
        ((loss, entries),) = checked_losses(each)
        families.setdefault(loss._traits.family.kind, []).extend(entries)
    return families


def _curve(loss: Loss, x: Array) -> tuple[Array, Array]:
    """The loss of one sample and its slope. A multiclass loss gets one rival class."""
    traits = loss._traits
    if function := traits.of_mean:
        means, slopes = _curve(function.inner, x)
        costs = function.cost(means)
        return costs, slopes * list(map(function.slope, costs))
    if not traits.classes:
        target = 0.0 if traits.is_of_residuals else 1.0
        return loss.value_and_grad(np.full(len(x), target), x, reduction="none")
    classes = len(traits.classes.class_weight) if traits.classes.class_weight else 2
    scores = np.zeros((len(x), classes))
    scores[:, 0] = x
    if traits.family.takes == "probabilities":
        scores[:, 1] = 1 - x
    targets = np.zeros(scores.shape if traits.has_target_logits else len(x))
    values, grad = loss.value_and_grad(targets, scores, reduction="none")
    return values, grad[:, 0]


def _draw(given: Losses, ax: Any, span: tuple[float, float] | None, order: int) -> Any:
    families = _families(given)
    if len(families) != 1:
        axes = [_AXES[family][0] for family in families]
        raise ValueError(f"losses must share one horizontal axis, but these have: {axes}")
    ((family, entries),) = families.items()
    axis, (low, high) = _AXES[family][0], span or _AXES[family][1]
    ax, x = _axes(ax), np.linspace(low, high, 1000)
    for k, (label, loss) in enumerate(entries):
        # Dashes tell apart curves that lie on one another.
        ax.plot(x, _curve(loss, x)[order], ("-", "--", "-.", ":")[k % 4], label=_text(label))
    ax.set(xlabel=axis, ylabel="gradient" if order else "loss")
    ax.grid(alpha=0.3)
    ax.legend(fontsize="small")
    return ax


def losses(losses: Losses, ax: Any = None, span: tuple[float, float] | None = None) -> Any:
    """Against the residual, the margin, or the probability or mean that the losses take."""
    return _draw(losses, ax, span, 0)


def gradients(losses: Losses, ax: Any = None, span: tuple[float, float] | None = None) -> Any:
    """The slopes of the curves that `losses` draws."""
    return _draw(losses, ax, span, 1)


def _save(given: Sequence[str], file: str) -> None:
    """For the command: a row of two panels for each family. It needs no display."""
    families = _families(given)
    figure = _extras.require("matplotlib.figure", "plot").Figure(
        (10, 3.8 * len(families)), layout="constrained"
    )
    for row, entries in zip(
        figure.subplots(len(families), 2, squeeze=False), families.values(), strict=True
    ):
        for order, ax in enumerate(row):
            _draw([label for label, _ in entries], ax, None, order)
    figure.savefig(file)


def _along_strengths(ax: Any, strengths: Array, quantity: str) -> Any:
    positive = strengths[strengths > 0]
    if 0 < len(positive) < len(strengths):
        ax.set_xscale("symlog", linthresh=positive.min())
    elif len(positive):
        ax.set_xscale("log")
    ax.set(xlabel="penalty strength λ", ylabel=quantity)
    ax.grid(alpha=0.3)
    ax.legend()
    return ax


def bias_variance(strengths: ArrayLike, parts: Sequence[BiasVariance], ax: Any = None) -> Any:
    """The total error and its parts, from a `fusedloss.bias_variance` for each strength."""
    x = np.asarray(strengths, float)
    if x.shape != (len(parts),) or not parts:
        raise ValueError(f"strengths has shape {x.shape}, but there are {len(parts)} parts")
    ax, has_noise = _axes(ax), all(part.noise is not None for part in parts)
    labels = ["total error", "bias" if has_noise else "bias and noise", "variance", "noise"][
        : 3 + has_noise
    ]
    for k, label in enumerate(labels):
        ax.plot(np.sort(x), [parts[i][k] for i in x.argsort()], ".-", label=label)
    return _along_strengths(ax, x, "loss")


def path(path: Path, ax: Any = None) -> Any:
    """The validation curve of `LinearObjective.path`, with a band of one standard error."""
    ax, cost, error = _axes(ax), path.validation_cost, path.validation_stderr
    ax.plot(path.strengths, path.train_cost, ".-", label="training")
    (line,) = ax.plot(path.strengths, cost, ".-", label="validation")
    ax.fill_between(path.strengths, cost - error, cost + error, color=line.get_color(), alpha=0.2)
    ax.axvline(
        path.best_strength, color="grey", linestyle=":", label=f"best: {path.best_strength:.3g}"
    )
    return _along_strengths(ax, path.strengths, "cost")


def _rows(ax: Any, labels: Sequence[Any], quantity: str) -> Any:
    ax.set_yticks(range(len(labels)), list(map(_text, labels)))
    ax.set(ylim=(len(labels) - 0.5, -0.5), xlabel=quantity)
    ax.grid(axis="x", alpha=0.3)
    return ax


def report(report: Report, ax: Any = None, loss: str | None = None) -> Any:
    """The means of one of a report's losses, by default the first, within 1.96 standard errors."""
    if (loss := loss or report.losses[0]) not in report.losses:
        raise ValueError(
            f"the report has no loss {loss!r}; its losses are: {', '.join(report.losses)}"
        )
    means, errors = (x[:, report.losses.index(loss)] for x in (report.mean, 1.96 * report.stderr))
    if means.size > _MOST_ROWS:
        raise ValueError(f"{means.size:,} means are too many to draw; the most is {_MOST_ROWS}")
    ax, quantity = _axes(ax), f"{_text(loss)}, with 95% intervals"
    if not report._groups.names:
        ax.errorbar(means[:, 0], range(len(means)), xerr=errors[:, 0], fmt="o", capsize=3)
        return _rows(ax, report.models, quantity)
    rows = np.arange(means.shape[1])
    shifts = (np.arange(len(means)) - (len(means) - 1) / 2) * 0.6 / len(means)
    bars = [
        ax.errorbar(x, rows + shift, xerr=error, fmt="o", capsize=3)
        for x, error, shift in zip(means, errors, shifts, strict=True)
    ]
    ax.legend(bars, list(map(_text, report.models)))
    groups = [
        ", ".join(shown(x, True) for x in group) if isinstance(group, tuple) else group
        for group in report.groups
    ]
    return _rows(ax, groups, quantity)


def comparison(comparison: Comparison, ax: Any = None) -> Any:
    """Each model's difference from the baseline, with the simultaneous intervals."""
    ax, difference = _axes(ax), comparison.difference
    ax.errorbar(
        difference,
        range(len(difference)),
        xerr=[difference - comparison.low, comparison.high - difference],
        fmt="o",
        capsize=3,
    )
    ax.axvline(0, color="grey", linestyle=":")
    intervals = f"simultaneous {100 * comparison.confidence:g}% intervals"
    return _rows(
        ax, comparison.models, f"cost minus that of {_text(comparison.baseline)},\nwith {intervals}"
    )
