"""What the executor plugin makes of the profile, shown by stand-ins for Slurm's programs and for ours."""

import json
import os
import subprocess
from pathlib import Path

WORKFLOW = Path(__file__).parents[2] / "tools/workflow"
STAND_INS = {
    "sbatch": """
        echo "$@" >sbatch.log
        for word; do case $word in --wrap=*) job=${word#--wrap=};; esac; done
        SLURM_JOB_ID=1 SLURM_GPUS=4 sh -c "$job" >job.log 2>&1
        echo 1
    """,
    "srun": """
        echo "$@" >srun.log
        while [ "${1#-}" != "$1" ]; do shift; done
        exec "$@"
    """,
    "sacct": "case $* in *JobIdRaw*) echo '1|COMPLETED';; *) echo lab;; esac",
    "sacctmgr": "echo lab",
    "squeue": "echo '1|COMPLETED'",
    "sinfo": "echo 'compute*'",
    "scontrol": "",
    "scancel": "",
    "vader-core": 'echo "$OMP_NUM_THREADS $@" >train.log; mkdir results/run',
}


def test_train_gets_four_gpus_on_one_node_as_one_task_with_its_threads(tmp_path):
    (tmp_path / "bin").mkdir()
    for name, script in STAND_INS.items():
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "bin" / name).chmod(0o755)
    for name in "cohort.bed", "people.tsv":
        (tmp_path / name).touch()
    (tmp_path / "results/study").mkdir(parents=True)
    config = {"cohorts": {"cohort": "cohort.bed"}, "pheno": "people.tsv", "trait": "status"}
    (tmp_path / "config.json").write_text(json.dumps(config))
    command = ["snakemake", "results/run", "-s", WORKFLOW / "Snakefile", "--configfile", "config.json"]
    command += ["--profile", WORKFLOW / "slurm", "--retries", "0", "--latency-wait", "1"]
    command += ["--slurm-init-seconds-before-status-checks", "1"]
    outside = {name: value for name, value in os.environ.items() if not name.startswith("SLURM_")}
    path = f"{tmp_path / 'bin'}:{os.environ['PATH']}"
    subprocess.run(command, cwd=tmp_path, env=outside | {"PATH": path}, check=True)

    cores = min(8, len(os.sched_getaffinity(0)))  # inside the job, this machine stands in for the node
    for program, cpus in ("sbatch", 8), ("srun", cores):
        flags = (tmp_path / f"{program}.log").read_text().partition("snakemake ")[0].split()
        assert {"--nodes=1", "--gpus=4", f"--cpus-per-task={cpus}"} <= set(flags)
        assert not [flag for flag in flags if flag.startswith("--ntasks")]  # so there is one for each node
    threads, words = (tmp_path / "train.log").read_text().split(" ", 1)
    assert int(threads) == cores
    assert "--nproc 4" in words
