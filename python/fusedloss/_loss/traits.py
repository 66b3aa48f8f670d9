"""The terms in which a loss describes itself. Other code asks for these, never for its class."""

import enum
import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, Protocol

from fusedloss._inputs.arrays import Input
from fusedloss._inputs.domains import FINITE, NUMBER, PROBABILITY, Domain
from fusedloss._inputs.errors import SUM_SLACK
from fusedloss._loss.links import Link

# Labels have further rules, which `faults` states.
HARD_LABELS = Domain(-1.0, 1.0, "a binary label (0 or 1, or else -1 or 1)")
SOFT_LABELS = Domain(-1.0, 1.0, "a binary label (in [0, 1], or else -1 or 1)")
CLASS_LABELS = Domain(0.0, math.inf, "a class index, or a distribution")


class Family(NamedTuple):
    """What a loss is a function of, the scale that it takes, and its domains."""

    kind: Literal["residual", "margin", "log mean", "chance", "mean", "logits"]
    takes: Literal["raw scores", "probabilities", "means", "two sets of logits"]
    targets: Domain
    predictions: Domain


RESIDUAL = Family("residual", "raw scores", FINITE, NUMBER)
MARGIN = Family("margin", "raw scores", HARD_LABELS, NUMBER)
SOFT_MARGIN = Family("margin", "raw scores", SOFT_LABELS, NUMBER)
CLASS_MARGIN = Family("margin", "raw scores", CLASS_LABELS, NUMBER)
CHANCE = Family("chance", "probabilities", SOFT_LABELS, PROBABILITY)
CLASS_CHANCE = Family("chance", "probabilities", CLASS_LABELS, PROBABILITY)
TWO_LOGITS = Family("logits", "two sets of logits", NUMBER, NUMBER)


def log_mean(targets: Domain) -> Family:
    return Family("log mean", "raw scores", targets, NUMBER)


def of_means(targets: Domain, predictions: Domain) -> Family:
    return Family("mean", "means", targets, predictions)


class Pointwise:
    """Each prediction has a target and a loss, and the cost is their mean."""


class PerLevel(NamedTuple):
    """The columns of predictions share a target, and each has its own loss."""

    losses: tuple[Any, ...]


class PerRow(NamedTuple):
    """A row of predictions, one for each class, has one loss. Its class may weigh it."""

    needs_one_hot: bool
    class_weight: tuple[float, ...] | None = None
    ignore_index: int | None = None
    unweighted: Any = None  # the same loss without those two, if it has either
    slack: float = SUM_SLACK


class OfMean(NamedTuple):
    """The cost is a rising function of another loss's mean. See csrc/formulas/of_mean.hpp.

    Its gradient g is `slope(cost)` times the mean's. Its Hessian is that times the mean's too, plus
    `bend(cost)` g g^T.
    """

    inner: Any
    cost: Callable[[Any], Any]
    slope: Callable[[float], float]
    bend: Callable[[float], float]


def root_of_mean(inner: Any) -> OfMean:
    """At a root of 0, which is a kink, the derivatives are 0."""
    return OfMean(
        inner, lambda x: x**0.5, lambda x: 0.5 / (x or math.inf), lambda x: -1 / (x or math.inf)
    )


POINTWISE = Pointwise()


class Smoothness(enum.Enum):
    QUADRATIC = "the Hessian is constant"
    TWICE = "the Hessian is continuous"
    ONCE = "the gradient is continuous"
    KINKED = "the value is continuous"
    STEP = "the value jumps, and is otherwise constant"


class Pieces(NamedTuple):
    """The largest of `slope x + offset` for the residual or margin x, by rising slope."""

    slopes: tuple[float, ...]
    offsets: tuple[float, ...]


class Curvature(NamedTuple):
    """What boosting takes for the Hessian. See csrc/formulas/curvature.hpp.

    `number` is the value of a fixed one, the half-width of a kink's flat part, or a Tweedie power.
    """

    rule: Literal["hessian", "fixed", "secant", "kink secant", "bounded", "balanced"]
    number: float = 0.0


HESSIAN, SECANT, BOUNDED = Curvature("hessian"), Curvature("secant"), Curvature("bounded")


class Constant(NamedTuple):
    """How the best constant is found, given the loss and its checked samples."""

    find: Callable[..., Any]
    takes_offsets: bool
    # A closed form in the mean target, which one pass gives. It may decline with None.
    of_mean: Callable[[float], float | None] | None


class Traits(NamedTuple):
    """Where a loss has no curvature or constant, text gives the reason."""

    form: Pointwise | PerLevel | PerRow | OfMean
    family: Family
    link: Link | None
    is_convex: bool
    smoothness: Smoothness | Pieces
    curvature: Curvature | str
    constant: Constant | str

    @property
    def levels(self) -> tuple[Any, ...]:
        return self.form.losses if isinstance(self.form, PerLevel) else ()

    @property
    def classes(self) -> PerRow | None:
        return self.form if isinstance(self.form, PerRow) else None

    @property
    def of_mean(self) -> OfMean | None:
        return self.form if isinstance(self.form, OfMean) else None

    @property
    def pieces(self) -> Pieces | None:
        return self.smoothness if isinstance(self.smoothness, Pieces) else None

    @property
    def has_columns(self) -> bool:
        """Whether each row has a score for each class or level."""
        return isinstance(self.form, PerLevel | PerRow)

    @property
    def has_labels(self) -> bool:
        return self.family.kind in ("margin", "chance")

    @property
    def has_target_logits(self) -> bool:
        return self.family.kind == "logits"

    @property
    def is_of_residuals(self) -> bool:
        return self.family.kind == "residual"

    @property
    def is_redescending(self) -> bool:
        """Whether a sample pulls less, the further it is from its target."""
        return self.is_of_residuals and not self.is_convex

    @property
    def has_bounded_pull(self) -> bool:
        """Whether it is a loss of residuals that grows no faster than a line."""
        rule = self.curvature.rule if isinstance(self.curvature, Curvature) else ""
        return rule in ("secant", "kink secant")

    @property
    def is_asymptotic(self) -> bool:
        """Whether it may only approach its lowest value, so that a fit has no optimum."""
        return self.link is not None and self.link.is_asymptotic

    @property
    def reductions(self) -> tuple[str, ...]:
        return ("mean",) if isinstance(self.form, OfMean) else ("mean", "sum", "none")

    @property
    def why_untrainable(self) -> str:
        if self.smoothness is Smoothness.STEP:
            return "its gradient is 0 everywhere, and its exact optimum is NP-hard to find"
        if self.has_labels and self.pieces and not any(self.pieces.offsets):
            return "scores of 0 are always an optimum, and classify nothing"
        return ""


class Described(Protocol):
    """A loss, as the modules below `base` see it."""

    @property
    def _traits(self) -> Traits: ...

    def _evaluate(
        self, order: int, y: object, z: object, weight: object, reduction: str, out: object, /
    ) -> Any: ...

    def _mean_within(self, y: Input, weight: Input | None, domain: Domain) -> float | None: ...
