from functools import partial

import pytest
import torch

import vader_core
from patch_sets import TINY, write_cohort, write_study
from reports import report_text


def pytest_runtest_setup():
    """Threads only slow models this small, and change their rounding. UMAP resets their number."""
    torch.set_num_threads(1)
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def tiny_cohort(tmp_path_factory):
    return write_cohort(tmp_path_factory.mktemp("cohort"))


@pytest.fixture(scope="session")
def tiny_study(tmp_path_factory):
    return write_study(tmp_path_factory.mktemp("study"))


@pytest.fixture(scope="session")
def tiny_run(tiny_cohort, tmp_path_factory):
    """A model that has learnt `tiny_cohort`, in one unbroken process."""
    output = tmp_path_factory.mktemp("trained") / "run"
    vader_core.train(tiny_cohort.patches, **tiny_cohort.labels, output=output, **TINY, device="cpu")
    return output


@pytest.fixture
def text_of(tmp_path):
    """The words of a report on its arguments."""
    return partial(report_text, tmp_path)
