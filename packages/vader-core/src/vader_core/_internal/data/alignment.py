"""Whether a dataset has the variants that a model reads."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from ..base.burdens import IS_BURDEN, SET_NAME
from ..base.errors import InputError, examples
from .dataset import Dataset, select_variants

LOW_COVERAGE = 0.75


def align_variants(data: Dataset, wanted: pl.DataFrame, build: str | None, run: Path | None) -> Dataset:
    """`data` with the variants and patches `wanted` by the model in `run`.

    A patch set must have just those. From a store or from arrays they are picked by name.
    """
    cure = f"`genoprep patchify {data.folder if data.is_store else 'GENOTYPES'} --like {run or 'RUN'}`"
    lacking = wanted.join(data.variants, on="variant", how="anti", maintain_order="left")["variant"]
    if data.is_store and (held := len(wanted) - len(lacking)) < LOW_COVERAGE * len(wanted):
        raise InputError(
            data.name,
            f"has only {held:,} of the model's {len(wanted):,} variants. To match build, strand and allele "
            f"order, score the output of {cure}.",
        )
    same = data.variants["variant", "patch"].equals(wanted["variant", "patch"])
    if build and (theirs := data.manifest.get("build")) and theirs != build:
        problem = f"it is on {theirs} and the model on {build} (--chain converts)"
    elif data.is_store:
        return select_variants(data, wanted)
    elif same:
        return data
    elif len(lacking):
        problem = f"it lacks {len(lacking):,} of the model's {len(wanted):,} variants ({examples(lacking)})"
    elif data.folder is None:
        picked = select_variants(data, wanted)
        return replace(picked, dosages=picked.dosages[:])
    else:
        problem = _difference(data.variants, wanted)
    if data.folder is None:
        cure = f"a column for each of model.variants, NaN where it is missing, or with {cure}"
    if len(lacking) and lacking.to_frame().select(IS_BURDEN.all()).item():
        problem = (
            f"it lacks the burdens of rare variants ({examples(lacking.to_frame().select(SET_NAME)['set'])})"
        )
        cure += f", adding --burden with the table from `genoprep burden EXOMES --like {run or 'RUN'}`"
    model = f"the model in {run}" if run else "the model"
    raise InputError(data.name, f"was not built for {model}: {problem}. Make it with {cure}.")


def _difference(given: pl.DataFrame, wanted: pl.DataFrame) -> str:
    if len(given) > len(wanted):
        return f"it has {len(given):,} variants and the model {len(wanted):,}"
    if not given["variant"].equals(wanted["variant"]):
        return "its variants are in another order"
    row = given["patch"].ne_missing(wanted["patch"]).arg_true()[0]
    return f"it has patch {given['patch'][row]} where the model has {wanted['patch'][row]}"
