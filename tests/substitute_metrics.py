"""A pytest plugin that puts fusedloss.metrics in place of scikit-learn's, for its own tests.

It counts the calls, and writes the counts to the file named by SUBSTITUTED_CALLS. Our errors and
warnings have their own wording, so only their types are compared.
"""

import collections
import functools
import json
import os
from pathlib import Path

import pytest
import sklearn.metrics
from sklearn.metrics import _classification, _regression

import fusedloss as fl

calls = collections.Counter()

# Each test that does not apply, with the reason.
EXCLUDED = {
    "test_log_loss_y_pred_deprecation": "we take both names of the argument without a warning",
}


def counted(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        calls[function.__name__] += 1
        return function(*args, **kwargs)

    return wrapper


def any_wording(expect):
    return lambda *args, match=None, **kwargs: expect(*args, **kwargs)


def pytest_configure():
    for name in fl.metrics.__all__:
        ours = counted(getattr(fl.metrics, name))
        for module in (sklearn.metrics, _classification, _regression):
            if hasattr(module, name):
                setattr(module, name, ours)
    pytest.raises, pytest.warns = any_wording(pytest.raises), any_wording(pytest.warns)


def pytest_collection_modifyitems(items):
    for item in items:
        if reason := EXCLUDED.get(item.originalname):
            item.add_marker(pytest.mark.skip(reason=reason))


def pytest_sessionfinish():
    Path(os.environ["SUBSTITUTED_CALLS"]).write_text(json.dumps(calls))
