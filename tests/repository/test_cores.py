"""The limits on threads, from made-up cgroups and from variables, and the libraries that are held to them."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from genoprep._internal.base import cores
from genoprep._internal.base.outputs import kinds
from genoprep._internal.base.outputs.step import step

V1 = "37 36 0:33 {root} {at} rw,relatime shared:9 - cgroup cgroup rw,cpu,cpuacct"
V2 = "46 36 0:42 {root} {at} rw - cgroup2 cgroup2 rw"
CPUSET = "39 36 0:35 {root} {at} rw - cgroup cgroup rw,cpuset"


@pytest.fixture(autouse=True)
def unlimited(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("SLURM_", "OMP_", "GOMP_")) or name.endswith("_THREADS"):
            monkeypatch.delenv(name)


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """64 cores, and nothing in /proc."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(cores, "_SELF", tmp_path)
    return tmp_path


def v1(level, quota):
    return {f"{level}/cpu.cfs_quota_us": f"{quota}\n", f"{level}/cpu.cfs_period_us": "50000\n"}


@pytest.mark.parametrize(
    ("groups", "mount", "root", "files", "expected"),
    [
        ("0::/", V2, "/", {"cpu.max": "max 100000\n"}, 64),
        ("0::/", V2, "/", {"cpu.max": "250000 100000\n"}, 3),
        ("0::/", V2, "/", {"cpu.max": "10000 100000\n"}, 1),
        ("0::/", V2, "/", {"cpu.max": "9000000 100000\n"}, 64),
        ("0::/a/b:1/c", V2, "/", {"a/cpu.max": "4 1", "a/b:1/cpu.max": "8 1", "other/cpu.max": "1 1"}, 4),
        ("0::/a/b", V2, "/", {"a/cpu.max": "max 1", "a/b/cpu.max": "8 1"}, 8),
        ("3:cpuset:/x\n2:cpu,cpuacct:/a/b\n0::/", V1, "/", v1(".", -1) | v1("a", 100000) | v1("a/b", -1), 2),
        ("2:cpu,cpuacct:/docker/1/job", V1, "/docker/1", v1(".", 400000) | v1("job", 150000), 3),
        ("2:cpu,cpuacct:/elsewhere", V1, "/docker/1", v1(".", 400000), 8),
        ("3:cpuset:/\n2:cpu:/", CPUSET, "/", v1(".", 50000), 64),
    ],
)
def test_the_least_quota_above_the_process_counts(machine, groups, mount, root, files, expected):
    (machine / "cgroup").write_text(f"{groups}\n")
    mounts = "25 1 8:1 / / rw - ext4  rw\n" + mount.format(root=root, at=machine / "fs")
    (machine / "mountinfo").write_text(mounts)
    for name, text in files.items():
        (machine / "fs" / name).parent.mkdir(parents=True, exist_ok=True)
        (machine / "fs" / name).write_text(text)
    assert cores.count_cores() == expected


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"SLURM_CPUS_PER_TASK": "6", "SLURM_CPUS_ON_NODE": "12"}, 6),
        ({"SLURM_CPUS_ON_NODE": "12"}, 12),
        ({"SLURM_CPUS_PER_TASK": "6", "OMP_NUM_THREADS": "8"}, 6),
        ({"SLURM_CPUS_PER_TASK": "6", "OMP_NUM_THREADS": "4,2"}, 4),
        ({"SLURM_CPUS_PER_TASK": "", "OMP_NUM_THREADS": "0"}, 64),
        ({"OMP_NUM_THREADS": "many"}, 64),
    ],
)
def test_the_least_variable_counts(machine, monkeypatch, variables, expected):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert cores.count_cores() == expected


def test_a_users_choice_of_waiting_and_of_fewer_threads_stands(monkeypatch):
    assert cores.brief_waits()
    monkeypatch.setenv("OMP_WAIT_POLICY", "ACTIVE")
    monkeypatch.setenv("POLARS_MAX_THREADS", "1")
    assert not cores.brief_waits()
    assert cores.library_settings(4)["POLARS_MAX_THREADS"] == "1"


def test_a_function_runs_with_one_blas_thread_and_gives_the_others_back():
    def threads():
        return {
            pool["num_threads"] for pool in threadpool_info() if pool.get("threading_layer") == "pthreads"
        }

    @step(writes=kinds.STORE)
    def work(output: None = None):
        return np.ones(2) @ np.ones(2) and threads()

    with threadpool_limits(2, "blas"):
        before = threads()
        assert work() <= {1}
        assert threads() == before


@pytest.mark.slow
def test_workers_divide_the_cores_and_stay_on_the_loopback(monkeypatch):
    from vader_core._internal.commands import workers

    monkeypatch.setattr(workers, "count_cores", lambda: 9)
    of_the_job = {"MKL_NUM_THREADS": "9", "NCCL_SOCKET_IFNAME": "ib0", "NCCL_COMM_ID": "localhost:1"}
    for name, value in of_the_job.items():
        monkeypatch.setenv(name, value)
    environment = workers._environment(4)
    assert environment["OMP_NUM_THREADS"] == environment["MKL_NUM_THREADS"] == "2"
    assert environment["NCCL_SOCKET_IFNAME"] == "=lo"
    assert "NCCL_COMM_ID" not in environment


ASK_THE_LIBRARIES = """
import json, runpy, sys
try:
    runpy.run_module(sys.argv.pop(1), run_name="__main__")
except SystemExit:
    import numba, polars, scipy.linalg, sklearn.cluster, threadpoolctl, torch
    pools = [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
    print(json.dumps([torch.get_num_threads(), polars.thread_pool_size(), numba.get_num_threads(), *pools]))
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="asks GNU's OpenMP")
@pytest.mark.parametrize(
    ("words", "variables"),
    [
        (["genoprep", "qc", "--threads", "1"], {"MKL_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "2"}),
        (["vader_core", "train"], {"SLURM_CPUS_PER_TASK": "1"}),
    ],
)
def test_every_library_of_a_command_keeps_to_the_limit(words, variables):
    """The command lacks its arguments, and so stops as soon as the limits are set."""
    environment = os.environ | variables | {"OMP_DISPLAY_ENV": "verbose"}
    command = [sys.executable, "-c", ASK_THE_LIBRARIES, *words]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert set(json.loads(done.stdout)) == {1}
    if "vader_core" in words:
        assert {line.split()[-1] for line in done.stderr.splitlines() if "SPINCOUNT" in line} == {"'1000'"}
