"""The workings of `adapters.xgboost.train`."""

from fusedloss import _extras

xgboost = _extras.require("xgboost", "xgboost")
