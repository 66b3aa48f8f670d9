"""A pytest plugin that runs a whole session inside `accelerate()`, and reports its calls."""

import contextlib

from fusedloss.adapters.sklearn import accelerate

stack = contextlib.ExitStack()
usage = stack.enter_context(accelerate())


def pytest_terminal_summary(terminalreporter):
    stack.close()
    terminalreporter.write_line(f"on our kernels: {usage.calls}, passed on: {usage.passed_on}")
