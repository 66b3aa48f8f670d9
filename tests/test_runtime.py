"""Threads, forks, instruction sets and other libraries in the same process."""

import os
import subprocess
import sys
import textwrap
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import threadpoolctl
import torch

import fusedloss as fl
from accuracy import assert_same_bits
from fusedloss._native import host
from loss_table import each_class

needs_openmp = pytest.mark.skipif(not fl.info()["openmp"], reason="built without OpenMP")
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux interfaces")


def run_python(program, **variables):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OMP_")}
    command = [sys.executable, "-c", textwrap.dedent(program)]
    result = subprocess.run(
        command, env=environment | variables, capture_output=True, text=True, timeout=120
    )
    return result.stdout.strip() if result.returncode == 0 else f"failed: {result.stderr}"


@each_class
def test_the_thread_count_does_not_change_the_bits(isa, row, set_threads):
    y, z = row.draw(150_001, np.float32)
    weight, results = np.random.default_rng(0).random(len(y)), []
    for threads in (1, 2, 3):
        set_threads(threads)
        results.append(row.build().value_grad_hess(y, z, sample_weight=weight))
        assert_same_bits(results[-1], results[0])


def test_a_sum_that_depends_on_its_order(isa, set_threads):
    z = np.ones(1_000_001)
    z[0] = 2**53
    totals = set()
    for threads in (1, 2, 3, 7):
        set_threads(threads)
        totals.add(fl.AbsoluteError()(0 * z, z, reduction="sum"))
    assert len(totals) == 1
    assert abs(totals.pop() - (2**53 + 10**6)) <= 4


def test_many_python_threads():
    inputs = np.random.default_rng(0).normal(size=(8, 2, 120_001))
    loss = fl.LogCosh()
    expected = [loss.value_and_grad(*pair) for pair in inputs]
    with ThreadPoolExecutor(8) as pool:
        for i, got in enumerate(
            pool.map(lambda i: loss.value_and_grad(*inputs[i % 8]), range(160))
        ):
            assert_same_bits(got, expected[i % 8])


def test_other_python_threads_run_during_a_call(set_threads):
    set_threads(1)
    y, out = np.broadcast_to(1.0, 20_000_000), np.zeros(20_000_000, np.float32)
    worker = threading.Thread(target=lambda: fl.Focal(1.5).value_and_grad(y, y, out=out))
    worker.start()
    saw_half_done = False
    while worker.is_alive():
        saw_half_done |= out[0] != 0 and out[-1] == 0
        time.sleep(0)
    assert saw_half_done


@needs_openmp
def test_setting_threads(set_threads):
    before = torch.get_num_threads()
    set_threads(3)
    assert fl.get_num_threads() == fl.info()["num_threads"] == 3
    assert ThreadPoolExecutor(1).submit(fl.get_num_threads).result() == 3
    assert torch.get_num_threads() == before
    for bad, kind in [(0, ValueError), (10**9, ValueError), (1.5, TypeError), (True, TypeError)]:
        with pytest.raises(kind, match="n must be"):
            set_threads(bad)


@pytest.mark.parametrize("requested", [None, 2])
def test_threadpoolctl(requested, set_threads):
    if requested:
        set_threads(requested)
    before = fl.get_num_threads()
    with threadpoolctl.threadpool_limits(1):
        assert fl.get_num_threads() == 1
    assert fl.get_num_threads() == before


@needs_linux
@needs_openmp
@pytest.mark.parametrize("threads", [1, 3])
def test_omp_num_threads_sets_the_threads_that_really_run(threads):
    program = """
        import os, numpy as np, fusedloss as fl
        before = len(os.listdir("/proc/self/task"))
        fl.LogCosh()(np.ones(10**6), np.ones(10**6))
        print(fl.get_num_threads(), 1 + len(os.listdir("/proc/self/task")) - before)
    """
    assert run_python(program, OMP_NUM_THREADS=str(threads)) == f"{threads} {threads}"


@needs_linux
def test_affinity_set_after_import():
    program = """
        import os, fusedloss as fl
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        print(fl.get_num_threads())
    """
    assert run_python(program) == "1"


def test_a_quota_caps_the_default():
    program = "import fusedloss as fl; fl._core.set_cpu_quota(1); print(fl.get_num_threads())"
    assert run_python(program) == "1"


@pytest.mark.parametrize(
    ("membership", "files", "cpus"),
    [
        ("0::/", {"cpu.max": "200000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, None),
        ("0::/a/b", {"a/cpu.max": "150000 100000", "a/b/cpu.max": "800000 100000"}, 2),
        ("0::/outside/the/mount", {"cpu.max": "50000 100000"}, 1),
        (
            "3:cpuset:/\n2:cpu,cpuacct:/job",
            {"cpu/job/cpu.cfs_quota_us": "300000", "cpu/job/cpu.cfs_period_us": "100000"},
            3,
        ),
        ("2:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, None),
        ("", {}, None),
    ],
)
def test_reading_a_quota(tmp_path, membership, files, cpus):
    texts = {"proc/self/cgroup": membership} | {
        f"sys/fs/cgroup/{name}": text + "\n" for name, text in files.items()
    }
    for name, text in texts.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert host.cpu_quota(tmp_path) == cpus


@needs_linux
@pytest.mark.parametrize("in_parent", ["total()", "import torch; torch.ones(10**7).exp().sum()"])
def test_a_forked_child_returns(in_parent):
    program = f"""
        import os, signal, numpy as np
        def total():
            import fusedloss as fl
            return fl.SquaredError()(np.zeros(10**6), np.ones(10**6), reduction="sum")
        {in_parent}
        if os.fork() == 0:
            signal.alarm(60)
            os._exit(0 if total() == 10**6 else 1)
        print(os.wait()[1], total())
    """
    assert run_python(program, OMP_NUM_THREADS="2") == "0 1000000.0"


@pytest.mark.parametrize(
    "modules", ["fusedloss, torch, sklearn.cluster", "sklearn.cluster, torch, fusedloss"]
)
def test_beside_torch_and_scikit_learn(modules):
    program = f"""
        import {modules}, numpy as np
        z = np.ones(10**6)
        for _ in range(2):
            torch.from_numpy(z).exp().sum()
            sklearn.cluster.KMeans(2, n_init=1).fit(np.arange(2000.0)[:, None])
            print(fusedloss.SquaredError()(0 * z, z), end=" ")
    """
    assert run_python(program) == "1.0 1.0"


def test_another_library_flushing_subnormals(isa):
    y, z = np.float32([0, 0]), np.float32([1e-40, -1e-40])
    torch.set_flush_denormal(True)
    try:
        grad = fl.AbsoluteError().value_and_grad(y, z, reduction="sum")[1]
    finally:
        torch.set_flush_denormal(False)
    assert grad.tolist() == [1, -1]
    fl.Logistic()(y, z)
    assert z[0] / 2 > 0  # and our own flushing ends with the call


@pytest.mark.parametrize("name", fl.info()["available_isas"])
def test_forcing_an_instruction_set(name):
    assert (
        run_python("import fusedloss; print(fusedloss.info()['isa'])", FUSEDLOSS_ISA=name) == name
    )


def test_forcing_a_missing_instruction_set():
    assert "FUSEDLOSS_ISA is 'mmx', but this CPU and build offer" in run_python(
        "import fusedloss", FUSEDLOSS_ISA="mmx"
    )


def test_numpy_is_the_only_dependency():
    program = """
        import sys, numpy
        before = set(sys.modules)
        import fusedloss.cli
        from fusedloss import *
        packages = {name.partition(".")[0] for name in set(sys.modules) - before}
        print(packages - sys.stdlib_module_names - {"numpy"})
    """
    assert run_python(program) == "{'fusedloss'}"


def test_all_but_the_losses_is_imported_on_first_use():
    program = """
        import sys, fusedloss as fl
        parts = "criteria", "evaluation", "linear", "metrics", "reference"
        print([x for x in parts if f"fusedloss.{x}" in sys.modules])
        print(set(fl.__all__) <= set(dir(fl)), hasattr(fl, "nothing"))
        from fusedloss import *
        print(evaluate is fl.evaluation.evaluate, metrics.__name__)
    """
    assert run_python(program).splitlines() == ["[]", "True False", "True fusedloss.metrics"]
