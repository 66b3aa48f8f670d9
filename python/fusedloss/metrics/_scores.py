"""The kernels behind the metrics: the losses, on the domains that scikit-learn gives them."""

import functools
import math

from fusedloss._inputs.domains import Domain
from fusedloss._loss.traits import HARD_LABELS, PerRow, Traits
from fusedloss._native.call import Fused
from fusedloss._native.kernels import Formula

_LARGEST = math.nextafter(math.inf, 0)


class Score(Fused):
    """Like a loss, or a relative of it with its own `formula`, but with other rules of input.

    A pointwise one refuses soft labels and infinite predictions. One of rows allows any sums, and
    returns its value together with the furthest that a row's sum is from 1.
    """

    like: Fused
    formula: Formula

    def __init__(self, like: Fused, formula: Formula = ()) -> None:
        self._define(like=like, formula=formula or like._formula())

    @functools.cached_property
    def _traits(self) -> Traits:
        traits = self.like._traits
        if traits.classes:
            return traits._replace(form=PerRow(needs_one_hot=False, slack=math.inf))
        targets, predictions = traits.family.targets, traits.family.predictions
        if predictions.highest == math.inf:
            bound = "" if predictions.lowest == -math.inf else f" and {predictions.description}"
            predictions = Domain(max(predictions.lowest, -_LARGEST), _LARGEST, f"finite{bound}")
        targets = HARD_LABELS if traits.has_labels else targets
        return traits._replace(
            family=traits.family._replace(targets=targets, predictions=predictions)
        )

    def _formula(self) -> Formula:
        return self.formula
