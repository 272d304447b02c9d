"""`genoprep simulate`."""

from typing import Annotated, Any

import polars as pl

from ..base.arguments import Limits, Seed, Share
from ..base.outputs import kinds
from ..base.outputs.manifest import write_manifest
from ..base.outputs.staging import staged
from ..base.outputs.step import step
from ..base.sources import StrPath
from ..simulation.genomes import BUILD, WINDOW_BP
from ..simulation.study import write_study


@step(writes=kinds.SIMULATION)
def simulate(
    *,
    output: StrPath,
    n_people: Annotated[int, Limits(least=30)] = 6000,
    n_patches: Annotated[int, Limits(least=12, most=1200)] = 40,
    heritability: Share = 0.6,
    seed: Seed = 0,
    force: bool = False,
) -> pl.DataFrame:
    """Write a simulated study to the folder `output`: two cohorts, an LD panel and summary statistics.

    `output/polygenic` has the phenotypes, summary statistics and truth of a second disease in the same
    people, with small effects in every patch, and patches that interact with each other or with age.
    `traits` has four traits that share effects, `onset` a disease with ages at onset, and `rare` exomes
    and a disease that the rare alleles of one gene predispose to.

    Args:
        n_people: People in the cohort. The second cohort has a third as many.
        n_patches: Patches that hold variants.
        heritability: That of each disease's liability.

    Returns:
        A row per causal variant of the first disease: `patch`, the `kind` of its effect, `variant`,
        `risk_allele`, and the number of its `effect` with the `variance` of liability that this explains.
    """
    parameters: dict[str, Any] = {
        "n_people": n_people,
        "n_patches": n_patches,
        "heritability": heritability,
        "seed": seed,
    }
    with staged(output, force=force) as folder:
        truth = write_study(folder, **parameters)
        write_manifest(
            folder, "simulation", parameters=parameters, inputs={}, build=BUILD, window_bp=WINDOW_BP
        )
    return truth
