"""The workings of `adapters.lightgbm.train`."""

from fusedloss import _extras

lightgbm = _extras.require("lightgbm", "lightgbm")
