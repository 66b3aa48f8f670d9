"""For the tests that need a process of their own."""

import os
import subprocess
import sys
import textwrap

import pytest

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux interfaces")


def run_python(program, **variables):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OMP_")}
    command = [sys.executable, "-c", textwrap.dedent(program)]
    result = subprocess.run(
        command, env=environment | variables, capture_output=True, text=True, timeout=120
    )
    return result.stdout.strip() if result.returncode == 0 else f"failed: {result.stderr}"
