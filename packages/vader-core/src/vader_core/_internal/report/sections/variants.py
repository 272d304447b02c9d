"""The funnel of variants: how many were read, and why each of the others is not in a patch."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from ...analysis.origins import origin
from ...base.outputs.manifest import MANIFEST, beside, read_manifest
from ...base.tables.text import read_tsv
from ...data.dataset import Dataset
from ...evaluation.comparison.plan import is_genome
from ..blocks import Section
from ..figures.study import funnel
from ..formatting import counted, p_text
from ..paths import short_paths

KEPT, ABOVE_P, STRICTER = "kept", "above_p_threshold", "above_set_threshold"
_READ, _USABLE, _WITHIN, _FOUND, _SOUND, _SHARED, _LEADS, _THINNED, _BUDGET, _CHOSEN = _STAGES = (
    "Read",
    "Usable rows",
    "Within the p-value threshold",
    "Found in the genotypes",
    "Through quality control",
    "In every cohort",
    "Leads after clumping",
    "After thinning by LD",
    "Within the budget",
    "In the patch set",
)
_STAGE_OF = {ABOVE_P: _WITHIN, "clumped": _LEADS, STRICTER: _CHOSEN}
_STAGE_OF |= {"not_shared": _SHARED, "in_ld": _THINNED, "over_budget": _BUDGET}
_STAGE_OF |= dict.fromkeys(["low_maf", "low_info", "no_calls"], _SOUND)
_MEANINGS = {
    ABOVE_P: "Its p-value is above the threshold",
    STRICTER: "Its p-value is above this set's stricter threshold",
    "clumped": "In LD with a more significant variant nearby",
    "in_ld": "In LD with a variant that stayed, and --genome-variants has no room for both",
    "over_budget": "Beyond --genome-variants, even after thinning by LD",
    "not_shared": "It passes here, but is absent or fails in another cohort",
    "failed_filter": "Its FILTER names a failure",
    "reference_block": "The record is a reference block, and no variant",
    "low_maf": "Its minor allele is too rare",
    "low_info": "Poorly imputed",
    "no_calls": "Missing in everyone",
    "absent": "No record at its position",
    "alleles_differ": "The record at its position has other alleles",
    "ambiguous_palindrome": "A/T or C/G, and its strand is unknown",
    "ambiguous_indel": "An indel that can be read two ways",
    "multiallelic_swap": "Its alleles are swapped at a site with more than two",
    "id_not_found": "No record has its ID",
    "not_unique": "Several records fit it",
    "duplicate": "Repeats another row",
    "not_additive_test": "The row tests a covariate or another model",
    "no_p_value": "It has no p-value",
    "no_weight": "It has no weight",
    "no_position": "It has no position",
    "same_alleles": "Its two alleles are the same",
    "several_alleles": "The row has more than two alleles",
    "unplaced": "Its position or chromosome is 0",
    "unmapped": "The chain does not lift its position",
    "several_hits": "The chain lifts it to several places",
    "collision": "The chain lifts another site to the same place",
    **{
        f"bad_{part}": f"Its {part.replace('_', '-')} is unreadable or out of range"
        for part in ("chromosome", "position", "p_value", "effect")
    },
}
_COLUMNS = {"Reason": "reason", "Meaning": "meaning", "In": "dropped_in", "Variants": "dropped"}
Drops = Counter[tuple[str, str, str | None]]  # by stage, reason and the file where it happened

col = pl.col


def variants_section(study: Path | None, datasets: Sequence[Dataset]) -> Section | None:
    """The funnels down to the first sets of leads and of the genome; then each set made `--like` another.

    A `study` stands for its own sets where none is given.
    """
    patch_sets = {data: data.folder for data in datasets if data.folder}  # arrays have no such history
    copies = [data for data in patch_sets if data.manifest.get("inputs", {}).get("like")]
    own = next((data for data in patch_sets if data not in copies and not is_genome(data)), None)
    genome = next((folder for data, folder in patch_sets.items() if is_genome(data)), None)
    if own or genome:
        study = _study_of(own, patch_sets[own]) if own else None
    elif study:
        genome = _genome_of(study)
        study = study if "n_above_p" in read_manifest(study, "study") else None
    section = Section("Variants")
    if counts := _from_study(study, own) if study else own and _from_list(own, patch_sets[own]):
        _add_leads(section, *counts, own)
    if genome and (genome / "outcomes.tsv").is_file():
        _add_genome(section, genome)
    for copy in copies:
        if counts := _from_list(copy, folder := patch_sets[copy]):
            drops, kept = counts
            section.summary += (
                f" The cohort “{folder.name}” has {kept:,} of the model's {len(copy.variants):,}."
            )
            if drops:
                title = f"The model's variants that “{folder.name}” lacks"
                caption = "The model fills these in, which draws scores towards the average."
                section.add_table(title, caption, _reasons(drops), _COLUMNS)
    return section if section.summary else None


def _add_leads(section: Section, drops: Drops, kept: int, patch_set: Dataset | None) -> None:
    outcome, patches = "lead a clump.", None
    if patch_set:
        patches = counted(patch_set.variants["patch"].n_unique(), "patch", "patches")
        outcome = f"were kept, in {patches}."
        if p := patch_set.manifest.get("parameters", {}).get("p"):
            outcome += f" The p-value threshold is {p_text(p)}."
    section.summary = f"Of {counted(kept + drops.total(), 'variant')} read, {kept:,} {outcome}"
    _add_funnel(section, drops, kept, patches, "From input to patches", "Why variants were dropped")


def _add_genome(section: Section, folder: Path) -> None:
    """Its funnel starts from the cohort's records, where that of leads starts from the GWAS."""
    table = read_tsv(folder / "outcomes.tsv", dict.fromkeys(["status", "dropped_in", "no_effect"], pl.String))
    drops = Drops()
    counts = (
        table.filter(col("status") != KEPT).group_by("status", col("dropped_in").replace("NA", None)).len()
    )
    for status, cohort, count in counts.rows():
        drops[_STAGE_OF.get(status, _SHARED if cohort else _SOUND), status, cohort] = count
    kept, tested = len(table) - drops.total(), len(table.filter(status=KEPT, no_effect="NA"))
    patches = counted(len(read_tsv(folder / "patches.tsv", {"patch": pl.String})), "patch", "patches")
    section.summary += (
        f" The set “genome” keeps {kept:,} of the cohort's {counted(len(table), 'variant')}, in {patches}, "
        + (
            f"and {tested:,} of them with an effect from the GWAS."
            if tested
            else "with no effects from a GWAS."
        )
    )
    if r2 := read_manifest(folder, "patches").get("parameters", {}).get("thinned_to_r2"):
        section.summary += f" It was thinned to r² {r2:.2f}."
    _add_funnel(
        section, drops, kept, patches, "From the cohort to “genome”", "Why variants are not in “genome”"
    )


def _add_funnel(
    section: Section, drops: Drops, kept: int, patches: str | None, figure: str, table: str
) -> None:
    """`figure` and `table` are their titles."""
    reasons = _reasons(drops)
    section.tables.setdefault("funnel", reasons.drop("meaning"))
    dropped = {_READ: 0, **dict(reasons.group_by("stage", maintain_order=True).agg(pl.sum("dropped")).rows())}
    if patches:
        dropped[f"In {patches}"] = dropped.pop(_CHOSEN, 0)
    if drops:
        caption = "Blue is what is left after each step, and grey what that step dropped."
        section.add_figure("funnel", figure, caption, funnel(kept + drops.total(), dropped))
        section.add_table(table, "Each variant counts once, at its first failure.", reasons, _COLUMNS)


def _genome_of(study: Path) -> Path | None:
    """That of the first cohort, from whose variants it was chosen."""
    cohorts = read_manifest(study, "study").get("inputs", {}).get("cohorts", {})
    return next((path for name in cohorts if (path := study / name / "genome").is_dir()), None)


def _study_of(patch_set: Dataset, folder: Path) -> Path | None:
    study = folder.resolve().parent.parent
    made_by_prepare = "sumstats" in patch_set.manifest.get("inputs", {})
    is_study = (study / MANIFEST).is_file() and (study / "clumps.tsv").is_file()
    return study if made_by_prepare and is_study else None


def _count(path: Path) -> tuple[Drops, int]:
    table = read_tsv(path, {"status": pl.String}, {"dropped_in": pl.String})
    where = col("dropped_in").replace("NA", None) if "dropped_in" in table else pl.lit(None, pl.String)
    counts = table.filter(col("status") != KEPT).group_by("status", where=where).len()
    drops = Drops()
    for status, file, count in counts.rows():
        drops[_USABLE if file == "sumstats" else _STAGE_OF.get(status, _FOUND), status, file] = count
    return drops, len(table) - drops.total()


def _from_study(study: Path, patch_set: Dataset | None) -> tuple[Drops, int]:
    drops, leads = _count(study / "outcomes.tsv")
    drops[_WITHIN, ABOVE_P, None] = read_manifest(study, "study").get("n_above_p", 0)
    kept = len(patch_set.variants) if patch_set else leads
    drops[_CHOSEN, STRICTER, None] = leads - kept
    return +drops, kept


def _from_list(patch_set: Dataset, folder: Path) -> tuple[Drops, int] | None:
    """`patchify`'s outcomes, after those of `clump` if that made its list."""
    if not (path := folder / "outcomes.tsv").is_file():
        return None
    drops, kept = _count(path)
    listed = origin(patch_set, "variants")
    if listed and (path := beside(listed, "outcomes")).is_file():
        earlier, passed = _count(path)
        if passed == kept + drops.total():
            return earlier + Drops({(_CHOSEN, *key[1:]): count for key, count in drops.items()}), kept
    return drops, kept


def _reasons(drops: Drops) -> pl.DataFrame:
    """A row per reason, stage by stage."""
    rows = sorted(((*key, n) for key, n in drops.items()), key=lambda r: (_STAGES.index(r[0]), -r[3], str(r)))
    schema = {"stage": pl.String, "reason": pl.String, "dropped_in": pl.String, "dropped": pl.Int64}
    reasons = pl.DataFrame(rows, schema, orient="row")
    files = short_paths(reasons["dropped_in"].drop_nulls())
    return reasons.with_columns(
        col("dropped_in").replace(files), meaning=col("reason").replace_strict(_MEANINGS, default=None)
    )
