"""What the classical learners minimise: trees, naive Bayes, nearest neighbours and boosting."""

from fusedloss.criteria.bayes import (
    CategoricalModel,
    GaussianModel,
    bayes_decision,
    categorical_nb,
    gaussian_nb,
)
from fusedloss.criteria.ensembles import (
    AdaBoostStep,
    LeafConstants,
    adaboost_step,
    knn_risk,
    leaf_constants,
)
from fusedloss.criteria.trees import (
    Split,
    best_split,
    entropy,
    gain_ratio,
    gini,
    information_gain,
    tree_cost,
)

__all__ = [
    "AdaBoostStep",
    "CategoricalModel",
    "GaussianModel",
    "LeafConstants",
    "Split",
    "adaboost_step",
    "bayes_decision",
    "best_split",
    "categorical_nb",
    "entropy",
    "gain_ratio",
    "gaussian_nb",
    "gini",
    "information_gain",
    "knn_risk",
    "leaf_constants",
    "tree_cost",
]
