"""The section on one person: one score, what it means, and how far it can be relied on."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

import polars as pl

from ...base.errors import InputError, UserError, examples
from ...base.sources import TableSource
from ...data.results import side_table
from ...models.risk import HAZARDS, risk_by_age
from ..blocks import Section
from ..figures import person as figures
from ..formatting import Genes, Row, cell, counted, in_words
from .contents import Contents
from .inputs import read_result
from .person_regions import add_regions

# What is said of a person only where they can be compared with others, by the column that gives it
_READINGS = {
    "percentile": "percentile",
    "probability": "probability",
    "lower": "predicted value",
    "risk": "risk by age",
}
# Where the table does not say, by whether it is from `genoprep score`
_COMPARED_WITH = {True: "reference people of like ancestry", False: "a group that the table does not name"}
_PLAINER = {
    r"unlike the training people": "unlike the people that the model learnt from",
    r": pass (--[\w-]+)": r" (an analyst can mend that with \1)",
    r"`": "",
}


def person_section(
    person: str, given: Contents, trait: str | None, genes: Genes, *, failed: int, withhold: bool
) -> Section:
    """`failed` counts the checks that the study failed. `withhold` keeps back the regions."""
    if given.scores is None and given.darth is None:
        raise UserError(
            "--person needs that person's results. Run `vader-core predict RUN PATCHES -o scores.tsv`, and "
            "add that table. For the regions, add the run and the patch set, or the table of `darth`."
        )
    section, own = Section(f"Person {person}", opens=True), None
    if failed:
        section.warn(
            f"The study behind this score failed {counted(failed, 'check')}, so the score may predict less "
            "than it seems to, or nothing. See the checks below."
        )
    if given.scores is not None:
        source = given.one("predict")
        own = given.scores.row(_find(person, given.scores["IID"].to_list(), source), named=True)
        name = "genetic score" + (f" for “{trait}”" if trait else "")
        name = f"polygenic score “{own['weights']}”" if own.get("weights") else name
        if not _add_score(section, own, name, given, source):
            return section
    if (darth := given.darth) is not None:
        _find(person, [*darth.ids, *darth.unscored], darth.path)
    if withhold:
        section.meanings["Regions"] = "None is named, since the score does not clearly do better than chance."
    else:
        add_regions(section, person, own, given, genes)
    section.summary = section.summary or "There is no score without the table of `predict`."
    return section


def overview_section(person: str, traits: Sequence[Section]) -> Section:
    """The summary and the warnings of the person's section for each trait."""
    findings = {
        each.trait: " ".join([each.summary, *(block for block in each.blocks if isinstance(block, str))])
        for each in traits
    }
    summary = "Each trait has one score. The sections below say what it means."
    return Section(f"Person {person}", summary, meanings=findings, opens=True)


def _find(person: str, ids: list[str], source: object) -> int:
    if person not in ids:
        close = get_close_matches(person, ids)
        hint = f"The closest are {examples(close)}" if close else f"It has {examples(ids)}"
        raise InputError(source, f"has nobody with the ID {person!r}. {hint}.")
    return ids.index(person)


def _add_score(section: Section, own: Row, name: str, given: Contents, source: TableSource) -> bool:
    """Returns whether the person can be compared with others. No other number stands in for that."""
    compared = own.get("percentile") is not None
    if own.get("split") == "train" or own.get("kin") == "copy":
        section.warn("This person trained the model, so the score leans towards their own trait.")
    if compared:
        _add_percentile(section, own, name)
        covariates = [name for run in given.runs[:1] for name in run.calibration.covariates.names]
        also = in_words(covariates) or "covariates (such as age)"
        basis = "this genetic score" + (f" and the same {also}" if "covariate_score" in own else "")
        _add_risk(section, own, basis, source)
        _add_probability(section, own, basis)
        _add_value(section, own, basis)
        _explain_gaps(section, own)
    elif "percentile" in own or own["genetic_score"] is None:
        lacking = (
            "result can be given for"
            if own["genetic_score"] is None
            else "percentile, and so no risk or prediction, can be given for"
        )
        section.summary = f"No {lacking} this person's {name}. {_reason(own)}"
    else:
        section.summary = f"This person's {name} is {cell(own['genetic_score'])}, with no percentile."
        section.meanings["The score"] = (
            "It is a sum on a scale of its own, and says nothing until it is compared with other people's. "
            "An analyst can do that with --reference."
        )
        _explain_gaps(section, own)
    _add_coverage(section, own)
    return compared or (own["genetic_score"] is not None and "percentile" not in own)


def _reason(own: Row) -> str:
    if not (note := own.get("note")):
        return "The table of scores has NA there, and does not say why."
    for pattern, words in _PLAINER.items():
        note = re.sub(pattern, words, note)
    return f"The reason: {note}."


def _is_of_cases(own: Row) -> bool:
    """Whether `relative_to` is a group with a share of cases, and not the rates of a run for age at onset."""
    return "% cases" in (own.get("relative_to") or "")


def _explain_gaps(section: Section, own: Row) -> None:
    applies = {"probability": _is_of_cases(own)}
    lacking = [text for key, text in _READINGS.items() if own.get(key, 0) is None and applies.get(key, True)]
    if lacking:
        section.warn(f"No {in_words(lacking, 'or')} can be given. {_reason(own)}")
    elif own.get("note"):
        section.warn(_reason(own).replace("The reason:", "Take note:"))


def _add_percentile(section: Section, own: Row, name: str) -> None:
    percentile, whom = own["percentile"], own.get("compared_with") or _COMPARED_WITH["weights" in own]
    lower = f"about {percentile:.0f}" if 1 <= percentile <= 99 else "under 1" if percentile < 1 else "over 99"
    section.summary = (
        f"This person's {name} is at percentile {percentile:.1f}: {lower} in 100 people have a lower one."
    )
    section.facts["Percentile of the genetic score"] = cell(percentile, 1)
    section.meanings["The score"] = (
        "It adds up the effects of many inherited variants, and nothing else: not age, sex, family history "
        "or way of life. It does not test for rare variants, which can matter more."
    )
    whom = f"the people of {whom}" if whom.startswith(("a study", "a population")) else whom
    text = f"It ranks this person among {whom}, whose middle is at 50. It is not a probability."
    if "like ancestry" not in whom:
        text += " It holds only for someone of their ancestry."
    if own.get("relative_to") or "risk" in own:
        text += " A higher score stands for a higher risk."
    section.meanings["The percentile"] = text
    caption = f"A sketch of the scores of {whom}. The darker part is those with a lower one."
    section.add_figure(
        "person_score", "This person among others", caption, figures.place_among_people(percentile)
    )


def _add_risk(section: Section, own: Row, basis: str, source: TableSource) -> None:
    if None in (own.get(name) for name in ("risk", "average_risk", "relative_risk", "from_age", "by_age")):
        return
    start, end, risk, average = int(own["from_age"]), int(own["by_age"]), own["risk"], own["average_risk"]
    section.summary += f" The risk by age {end} is {risk:.1%}, where the average is {average:.1%}."
    section.facts[f"This person's risk from age {start} to {end}"] = f"{risk:.1%}"
    section.facts["The average risk over those ages"] = f"{average:.1%}"
    rates = "the population's rates that were given"
    if own.get("relative_to") and not _is_of_cases(own):
        rates = own["relative_to"]
    else:  # a population's hold for the average covariates
        basis = "this genetic score"
    alike, of_all = _so_many(risk, average), _so_many(average, risk)
    section.meanings["The risk"] = (
        f"Among people with {basis} who are free of the disease at age {start}, {alike} would develop it by "
        f"age {end}. Among all people, {of_all} would. Both rest on {rates}."
    )
    if side := side_table(source, "incidence"):
        hazards = read_result(side, HAZARDS, if_there=["at_risk"])
        curves = risk_by_age(hazards, own["relative_risk"], start).filter(pl.col("age") <= end)
        if not abs(curves["risk"][-1] - risk) < 1e-3:
            raise InputError(
                side, f"does not give the risks in {source}. Keep the two as `predict` wrote them."
            )
        deaths = "allows for" if hazards["mortality"].sum() else "leaves aside"
        caption = (
            f"The chance of having developed the disease by each age. It {deaths} death from other causes."
        )
        section.add_figure("person_risk", "Risk by age", caption, figures.risk_curves(curves))


def _add_probability(section: Section, own: Row, basis: str) -> None:
    if (probability := own.get("probability")) is None:
        return
    group = own.get("relative_to") or "the study that the model was made on"
    text = f"{probability:.1%}, relative to {group}. "
    text += f"There, {_so_many(probability)} people with {basis} are cases."
    if group.startswith("a population"):
        if own.get("risk") is None:
            section.facts[f"Probability, in {group}"] = f"{probability:.1%}"
    else:
        text += " It is not this person's absolute risk: a study with more or fewer cases would give another."
    section.meanings["The probability"] = text


def _add_value(section: Section, own: Row, basis: str) -> None:
    if None in (own["score"], own.get("lower"), own.get("upper")):
        return
    digits = len(cell(own["upper"] - own["lower"]).partition(".")[2])
    value, lower, upper = (cell(own[name], digits) for name in ("score", "lower", "upper"))
    section.summary += f" The predicted value is {value}, with a 90% interval from {lower} to {upper}."
    section.facts |= {"Predicted value": value, "Its 90% interval": f"{lower} to {upper}"}
    section.meanings["The prediction"] = (
        f"People with {basis} have a value of {value} on average, in the trait's own units. Nine in ten "
        f"of them lie between {lower} and {upper}."
    )


def _add_coverage(section: Section, own: Row) -> None:
    if (coverage := own.get("coverage")) is None:
        return
    section.facts["Coverage of the score"] = f"{coverage:.1%}"
    text = f"The genotypes show {coverage:.1%} of the score, with each variant counted by its weight in it."
    if coverage < 1 and own["genetic_score"] is not None:
        text += " The rest had to be filled in, which draws the score towards the middle."
    section.meanings["The coverage"] = text


def _so_many(share: float, beside: float = 1) -> str:
    """`about 12 in 100`, or in more people if that leaves under two of it, or of the share `beside` it."""
    people = next((n for n in (100, 1000, 10_000) if min(share, beside) * n >= 2), 100_000)
    return f"about {share * people:.0f} in {people:,}"
