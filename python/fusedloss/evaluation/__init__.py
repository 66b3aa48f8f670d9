"""Many models, losses and groups in one call. Pickles name the public modules here."""

from fusedloss.evaluation._evaluate import evaluate
from fusedloss.evaluation.comparison import Comparison, compare
from fusedloss.evaluation.decomposition import BiasVariance, bias_variance
from fusedloss.evaluation.report import Report

__all__ = ["BiasVariance", "Comparison", "Report", "bias_variance", "compare", "evaluate"]
