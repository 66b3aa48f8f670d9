"""The losses that compare a class, or a distribution over classes, with a row of predictions."""

from numpy.typing import ArrayLike

from fusedloss._definitions import domains
from fusedloss._definitions.base import Loss
from fusedloss._definitions.domains import Domain

_WHOLE_FLOATS = Domain(-(2.0**53), 2.0**53, "an integer of at most 53 bits")


class Multiclass(Loss):
    _predictions: Domain = domains.NUMBER
    _needs_one_hot = False
    class_weight: tuple[float, ...] | None = None
    ignore_index: int | None = None


class SoftmaxCrossEntropy(Multiclass):
    """The cross-entropy of raw scores (logits), with the classes on the last axis.

    Targets are class indices, or distributions shaped like the logits. A logit of -inf masks its
    class.

    label_smoothing
        Replaces each target t with (1 - label_smoothing) t + label_smoothing / classes.
    class_weight
        A weight c for each class. A row's weight is multiplied by sum(t c), in a mean's denominator
        too.
    ignore_index
        Rows with this label have weight 0, and their logits may hold anything.
    """

    label_smoothing: float

    def __init__(
        self,
        label_smoothing: float = 0.0,
        class_weight: ArrayLike | None = None,
        ignore_index: int | None = None,
    ) -> None:
        self._define(
            label_smoothing=domains.PROBABILITY.parameter("label_smoothing", label_smoothing),
            class_weight=None if class_weight is None else _class_weights(class_weight),
            ignore_index=None if ignore_index is None else _label(ignore_index),
        )


class CategoricalCrossEntropy(Multiclass):
    """The cross-entropy of probabilities, clipped to [eps, 1 - eps]. Classes are the last axis.

    Targets are class indices, or distributions shaped like the probabilities. Rows are not
    renormalised.
    """

    _takes = "probabilities"
    _predictions = domains.PROBABILITY
    eps: float

    def __init__(self, eps: float = 0.0) -> None:
        self._define(eps=domains.CLIP.parameter("eps", eps))


class MulticlassHinge(Multiclass):
    """max(0, 1 + the best other raw score - the true class's), with the classes on the last axis.

    Targets are class indices or one-hot rows. Of several best other classes, the first is pushed
    down.
    """

    _needs_one_hot = True


def _class_weights(given: object) -> tuple[float, ...]:
    return domains.NON_NEGATIVE.parameters("class_weight", given, "a number for each class")


def _label(given: object) -> int:
    label = _WHOLE_FLOATS.parameter("ignore_index", given)
    if not label.is_integer():
        raise ValueError(f"ignore_index must be {_WHOLE_FLOATS.description}, not {given}")
    return int(label)
