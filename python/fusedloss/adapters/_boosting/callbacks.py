"""Objectives and metrics as hosts call them, and the scales of what hosts predict."""

from typing import Any

import numpy as np

from fusedloss import losses
from fusedloss._inputs import Array
from fusedloss._inputs.arrays import as_input
from fusedloss._loss.base import Loss
from fusedloss._loss.traits import Smoothness
from fusedloss._names import as_fused
from fusedloss._native.call import Fused
from fusedloss.adapters._boosting.targets import short_name


def chances_of(loss: Fused, scores: Any) -> Array:
    """Raw scores taken for logits."""
    of_logits = losses.SoftmaxCrossEntropy() if loss._traits.classes else losses.Logistic()
    return of_logits.inverse_link(scores)


def scores_of(loss: Fused, means: Any) -> Any:
    """The inverse of `inverse_link`."""
    if (link := loss._traits.link) is None:
        raise ValueError(f"{loss!r} needs raw scores, which probabilities do not give back")
    return link.scores_of(as_input("y_pred", means))


def cost_of(loss: Fused, y: Any, predictions: Any, weight: Any, are_raw: bool) -> float:
    """Converts the predictions to the scale that the loss takes."""
    y, z = as_input("y_true", y), np.asarray(predictions)
    if are_raw and loss._traits.family.takes == "probabilities":
        z = chances_of(loss, as_input("y_pred", z).floats())
    elif not are_raw and loss._traits.family.takes == "raw scores":
        z = z - 0.5 if loss._traits.smoothness is Smoothness.STEP else scores_of(loss, z)
    if y.values.size == z.size and not loss._traits.classes:
        y = y.viewed(lambda array: array.reshape(z.shape))
    return loss(y, z, sample_weight=None if weight is None or np.size(weight) == 0 else weight)


class Callback:
    """Hosts call it with (scores, dataset), and their scikit-learn wrappers with arrays."""

    def __init__(self, loss: Fused) -> None:
        self.loss, self.__name__ = loss, short_name(loss)

    def __repr__(self) -> str:
        return f"{type(self).__name__.lower()}({self.loss!r})"

    @staticmethod
    def _arrays(first: Any, second: Any, sample_weight: Any) -> tuple[Any, Any, Any]:
        """The targets, the scores and the weights."""
        if hasattr(second, "get_label"):
            return second.get_label(), first, second.get_weight()
        return first, second, sample_weight


class MetricCallback(Callback):
    def __init__(self, loss: Loss | str, raw: bool) -> None:
        super().__init__(as_fused(loss))
        if not isinstance(raw, bool):
            raise TypeError(f"raw must be True or False, not {raw!r}")
        if raw and self.loss._traits.family.takes == "means":
            raise ValueError(
                f"{self.loss!r} takes means, and raw scores could have any link. If they are the "
                "means themselves, say raw=False"
            )
        self.raw = raw

    def _cost(self, first: Any, second: Any, sample_weight: Any) -> float:
        return cost_of(self.loss, *self._arrays(first, second, sample_weight), self.raw)
