"""The section on a run of several traits: what they share, and what each borrows."""

import polars as pl

from ...models.model import Model, count_people
from ..blocks import Columns, Section
from ..formatting import Column, cell, counted, number, percent
from .inputs import read_record

_LEADING_PAIRS = 20
_NOTABLE = 0.05  # a share that is borrowed

col = pl.col


def sharing_section(run: Model, title: str) -> Section:
    traits = pl.DataFrame([_facts(*each) for each in run.traits.items()], infer_schema_length=None)
    pairs = read_record(run, "sharing", ["correlation"], ["first", "second"])
    pairs = pairs.sort(col("correlation").abs(), descending=True, maintain_order=True)
    (first, second, r), most = pairs.row(0), traits.row(traits["borrowed"].arg_max() or 0, named=True)
    section = Section(title, f"{counted(len(traits), 'trait')} were fitted together. ")
    section.summary += f"The scores of “{first}” and “{second}” are the most alike (r = {cell(r, 2)}). "
    section.summary += (
        f"“{most['trait']}” borrows the most: {most['borrowed']:.0%} of its additive score."
        if most["borrowed"] >= _NOTABLE
        else "None borrows much from the others."
    )
    columns: Columns = {"Trait": "trait", "Kind": "kind", "Training people": number("people", 0)}
    columns["In validation"] = Column("reached", lambda row: f"{row['measure']} {cell(row['reached'], 3)}")
    columns |= {"Borrowed": percent("borrowed", 0), "Trust in the GWAS": percent("trust", 0)}
    caption = (
        "Borrowed is the share of the additive score that comes from the other traits. It is high for a "
        "trait that few people have and that is related to a plentiful one, whose regions it then shares."
    )
    caption += " The accuracy includes the covariates." if run.manifest["parameters"]["covariates"] else ""
    section.add_table("What each trait borrows", caption, traits, columns)
    caption = (
        "The correlation of two traits' additive scores in the training people. Borrowing raises it and "
        "noise lowers it, so it is not an estimate of the genetic correlation."
    )
    caption += f" These are the strongest of {len(pairs):,} pairs." if len(pairs) > _LEADING_PAIRS else ""
    columns = {"Trait": "first", "Other trait": "second", "Correlation": number("correlation", 2)}
    section.add_table("What the traits share", caption, pairs.head(_LEADING_PAIRS), columns)
    return section


def _facts(name: str, model: Model) -> dict[str, object]:
    manifest, trait = model.manifest, model.calibration.trait
    kind = "quantity" if trait.quantitative else "age at onset" if model.calibration.hazards else "disease"
    return {
        "trait": name,
        "kind": kind,
        "people": count_people(model, "train"),
        "measure": trait.title,
        "reached": manifest[trait.validation_name],
        "borrowed": manifest["borrowed"],
        "trust": manifest.get("gwas", {}).get("trust"),
    }
