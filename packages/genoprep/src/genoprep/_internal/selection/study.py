"""A study: for each cohort, the patch sets of lead variants and that of the whole genome."""

import logging
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

import polars as pl

from ..base.burdens import Burdens
from ..base.errors import UserError, examples
from ..base.outputs.manifest import write_manifest
from ..base.sources import TableLike
from ..effects import Effects, load_effects, within_p
from ..genotypes.cohort import Cohort
from ..genotypes.files import GenotypesLike
from ..matching import check_builds
from ..matching.harmonization import as_candidates, open_beside
from ..matching.matcher import Matcher
from .filters import Criteria
from .lead_sets import NoLeadsError, select_leads
from .leads import Clumping
from .whole_genome import select_genome

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Inputs:
    cohorts: list[Cohort]
    panel: Cohort | None
    hits: Effects | None  # the rows within the loosest threshold, if there are any
    effects: Effects | None  # all rows, if they were asked for

    @classmethod
    def open(
        cls,
        sumstats: TableLike | None,
        genotypes: Sequence[GenotypesLike],
        ld: GenotypesLike | None,
        *,
        max_p: float,
        columns: Mapping[str, str] | None,
        whole: bool,
    ) -> "Inputs":
        read = partial(load_effects, max_p=max_p, columns=columns, keep_above=whole)
        files = [*genotypes, ld] if genotypes and ld is not None else genotypes
        hits, cohorts = open_beside(lambda: None if sumstats is None else read(sumstats), files)
        effects = None
        if hits and whole:
            hits, effects = hits.split()
            effects = as_candidates(effects, cohorts, max_p=None)
            if hits.variants.filter(within_p(max_p), pl.col("status").is_null()).is_empty():
                hits = None
        hits = hits and as_candidates(hits, cohorts, max_p=max_p)
        for first, second in combinations(cohorts, 2):
            check_builds(first.name, first.build, second)
        panel = None if ld is None else cohorts.pop()
        _warn_of_shared_people(cohorts)
        return cls(cohorts, panel, hits, effects)


class Study:
    """Fills `folder`, which is to become `output`. Its methods return where their patch sets will be."""

    def __init__(
        self,
        inputs: Inputs,
        matcher: Matcher,
        folder: Path,
        output: Path,
        *,
        window_bp: int,
        criteria: Criteria,
        ignore_frequencies: bool,
    ) -> None:
        self._inputs, self._matcher, self._window_bp = inputs, matcher, window_bp
        self._names = _folder_names(inputs.cohorts)
        self._places = folder, output, self._names
        gwas = inputs.hits or inputs.effects
        self._sumstats = gwas and gwas.path
        builds = [*(cohort.build for cohort in inputs.cohorts), gwas.layout.build if gwas else None]
        self._build = next(filter(None, builds), None)
        self._checks: dict[str, Any] = {"criteria": criteria, "ignore_frequencies": ignore_frequencies}
        self._shared = {**asdict(criteria), "ambiguous": matcher.ambiguous}
        self._parameters: dict[str, Any] = {}
        self._facts: dict[str, Any] = {}

    def write_leads(self, thresholds: Sequence[float], clumping: Clumping, *, needed: bool) -> list[Path]:
        """Unless they are `needed`, it is no error that there are none."""
        inputs, leads = self._inputs, None
        parameters = {"p": thresholds, "r2": clumping.r2, "kb": clumping.kb, **self._shared}
        self._parameters |= parameters
        try:
            if inputs.hits:
                leads = select_leads(
                    inputs.hits, inputs.cohorts, inputs.panel, self._matcher, clumping, **self._checks
                )
        except NoLeadsError:
            if needed:
                raise
        if not leads:
            log.warning("No usable variant has p ≤ %g, so only the set genome is written.", thresholds[-1])
            return []
        self._facts["n_above_p"] = leads.n_above_p
        return leads.write(
            *self._places,
            thresholds=thresholds,
            window_bp=self._window_bp,
            build=self._build,
            parameters=parameters,
        )

    def write_genome(self, budget: int, burdens: Sequence[Burdens], scratch: Path) -> list[Path]:
        inputs, has_leads = self._inputs, "n_above_p" in self._facts
        parameters = {"genome_variants": budget, **self._shared}
        self._parameters |= parameters
        genome = select_genome(
            inputs.effects,
            inputs.cohorts,
            self._matcher,
            scratch,
            budget=budget,
            check=not has_leads,
            **self._checks,
        )
        if not (genome or has_leads):
            raise UserError("No variant passes QC in every cohort, for the reasons counted above.")
        if not genome:
            log.warning("No record passes QC in every cohort, so there is no set genome.")
            return []
        self._facts["effects_in_genome"] = dict(sorted(genome.effect_outcomes.items()))
        # An input called `sumstats` would mark a set as one that the study's outcomes.tsv accounts for.
        return genome.write(
            *self._places,
            window_bp=self._window_bp,
            build=self._build,
            parameters=parameters,
            burdens=burdens,
            inputs={"effects": self._sumstats},
        )

    def finish(self) -> None:
        cohorts = self._inputs.cohorts
        inputs = {
            "sumstats": self._sumstats,
            "ld": (self._inputs.panel or cohorts[0]).provenance(),
            "cohorts": {name: cohort.provenance() for name, cohort in zip(self._names, cohorts, strict=True)},
        }
        write_manifest(
            self._places[0],
            "study",
            parameters=self._parameters,
            inputs=inputs,
            build=self._build,
            **self._facts,
        )


def _folder_names(cohorts: Sequence[Cohort]) -> list[str]:
    """`ukb` for ukb.bed or for ukb_chr1.bgen and its fellows; for chr1.vcf.gz and so on, their folder."""
    names: list[str] = []
    for cohort in cohorts:
        stems = [
            re.sub(r"(?i)(\.dose|\.g)?\.(g?vcf(\.b?gz)?|bcf|bgen|bed|pgen)$", "", f.name)
            for f in cohort.files
        ]
        name = os.path.commonprefix(stems)  # noqa: RUF071
        if len(stems) > 1:
            name = re.sub(r"((^|[._-])c?|chr)\d*$", "", name)
        name = name.strip("._- ")
        if name in ("", "all"):
            name = cohort.files[0].absolute().parent.name or "cohort"
        while name in names:
            name += f"-{len(names) + 1}"
        names.append(name)
    return names


def _warn_of_shared_people(cohorts: Sequence[Cohort]) -> None:
    first, *others = cohorts
    for cohort in others:
        if shared := sorted(set(cohort.ids) & set(first.ids)):
            both = f"{len(shared):,} people ({examples(shared)}) are in both {first.name} and {cohort.name}"
            log.warning("%s. A model must not be tested on people it was trained on.", both)
