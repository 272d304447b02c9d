"""Other programs that tests compare with. A test that calls one is skipped where it is not installed."""

import shutil
import subprocess

import pytest


def peer(program, *arguments, cwd=None):
    """Run plink1.9, plink2, bcftools, bgzip, tabix or gemma and return what it printed."""
    if shutil.which(program) is None:
        pytest.skip(f"{program} is not installed")
    done = subprocess.run([program, *map(str, arguments)], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
