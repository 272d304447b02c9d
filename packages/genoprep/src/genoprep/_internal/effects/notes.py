"""What a file says about itself: in the lines above its header, in its names, and in a file beside it."""

import re
from pathlib import Path

from ..base.loci import BUILDS, build_name
from ..base.sources import TableSource
from ..base.tables.formats import TableFormat
from ..base.tables.inputs import open_input
from ..base.tables.text import plain_name
from ..genome.builds import build_from_lengths
from ..genome.variants import chromosome_name
from .dialects import Dialect
from .fields import Columns, named
from .preview import Preview

_RATIO = r"(OR|HR|(odds|hazard).ratio( ?\([OH]R\))?)"
_FLAGS = re.MULTILINE | re.IGNORECASE


def read_notes(form: TableFormat, dialect: Dialect) -> str:
    """The lines above the header and, as comments, those of GWAS-SSF's metadata file."""
    metadata = Path(f"{form.path}-meta.yaml")
    if not (dialect.ssf and metadata.is_file()):
        return form.notes
    with open_input(metadata) as handle:
        return "\n".join([form.notes, *(f"#{line.strip()}" for line in handle)])


def counts_from_zero(notes: str) -> bool:
    return bool(re.search(r"""^#coordinate_system: *["']?0-based""", notes, _FLAGS))


def weights_are_ratios(notes: str, preview: Preview) -> bool:
    """By the `weight_type` of a scoring file, which the first version of the format has as a column."""
    for name in named("weighttype", preview.names):
        if (ratios := preview.values(name).str.contains(f"(?i)^{_RATIO}$")).any():
            if not ratios.all():
                raise preview.error(f"mixes ratios with other weights, by column {name!r}. Log them.")
            return True
    return bool(re.search(rf"^#weight_type={_RATIO}[\s,;]*$", notes, _FLAGS))


def uses_harmonised_positions(columns: Columns) -> bool:
    return plain_name(columns.get("base_pair_location", "")) == "hmpos"


def stated_build(notes: str, dialect: Dialect, columns: Columns) -> str | None:
    position = plain_name(columns.get("base_pair_location") or columns.get("variant_id", ""))
    if in_name := re.search(r"(b|grch|build|hg)(3[78]|19)$", position):
        return BUILDS[in_name[2] == "38"]
    key = "HmPOS_build" if uses_harmonised_positions(columns) else "genome_?(?:build|assembly|reference)"
    if stated := re.search(rf"""^#+ ?{key} ?[=:] ?["']?(\w+)""", notes, _FLAGS):
        return None if stated[1] in {"NR", "NA"} else build_name(stated[1])
    contigs = re.findall(r"^##contig=<ID=([^,>]+),.*?length=(\d+)", notes, re.MULTILINE)
    return build_from_lengths({chromosome_name(name): int(size) for name, size in contigs}) or dialect.build


def build_in_column(preview: Preview) -> str | None:
    """As `read_effects` passes it on."""
    builds = {
        build_name(text) for name in named("genomebuild", preview.names) for text in preview.values(name)
    }
    return builds.pop() if len(builds) == 1 else None


def is_assumed(preview: Preview, chosen: Columns) -> bool:
    """Whether `read_effects` took the effect allele from a bare A1, and the user has not since named it."""
    marks = (preview.values(name) for name in named("effectalleleassumed", preview.names))
    return "effect_allele" not in chosen and any((mark.str.to_lowercase() == "true").any() for mark in marks)


def stated_counts(form: TableFormat, trait: str) -> tuple[float, float] | None:
    """From a GWAS-VCF's description of the trait, or from daner's `FRQ_A_<cases>` and `FRQ_U_<controls>`."""
    described = re.search(rf"^##SAMPLE=<ID={re.escape(trait)},.*", form.notes, re.MULTILINE)
    text = described[0] if described else " ".join(form.names or [])
    cases = re.search(r"(?:TotalCases=|FRQ_A_)([1-9]\d*)", text, re.IGNORECASE)
    controls = re.search(r"(?:TotalControls=|FRQ_U_)([1-9]\d*)", text, re.IGNORECASE)
    return (float(cases[1]), float(controls[1])) if cases and controls else None


def model_in_name(path: TableSource) -> str | None:
    """pgsc_calc writes a file for each model, and says which only in its name."""
    model = re.search(r"_(dominant|recessive)_\d+\.scorefile", path.name)
    return model[1] if model else None
