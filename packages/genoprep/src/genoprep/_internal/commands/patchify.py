"""`genoprep patchify`."""

from collections.abc import Mapping
from pathlib import Path

from ..base.arguments import Kilobases, PValue, Share
from ..base.burdens import Burdens
from ..base.errors import UserError
from ..base.outputs import kinds
from ..base.outputs.scratch import scratch_folder
from ..base.outputs.staging import staged
from ..base.outputs.step import step
from ..base.sources import StrPath, TableLike
from ..genotypes.cohort import Cohort
from ..genotypes.files import GenotypesLike
from ..matching import Ambiguous
from ..selection.defaults import MIN_COVERAGE, WINDOW_KB
from ..selection.patches import window_width
from ..selection.patchify import PatchBuilder
from ..selection.requested import read_request


@step(writes=kinds.PATCHES)
def patchify(
    genotypes: GenotypesLike,
    *,
    output: StrPath,
    variants: TableLike | None = None,
    p: PValue | None = None,
    columns: Mapping[str, str] | None = None,
    like: StrPath | None = None,
    burden: TableLike | None = None,
    no_burden: bool = False,
    window_kb: Kilobases | None = None,
    min_coverage: Share | None = None,
    absent_as_ref: bool = False,
    ambiguous: Ambiguous | None = None,
    allow_absent_chromosomes: bool = False,
    ignore_frequencies: bool = False,
    force: bool = False,
) -> None:
    """Write the patch set `output`: of the variants in a list, or exactly those of a patch set or a run.

    Args:
        variants: A list, a table with a `variant` column, summary statistics or a file of weights. Variants
            that are not found are left out.
        p: Take only those `variants` whose p-values are within this.
        columns: Columns of summary statistics, by their GWAS-SSF names, where they are not recognised.
        like: A patch set or run. Its variants that are not found are stored as missing.
        burden: A table from `genoprep.burden`, whose sets join their patches. With `like`, it must have been
            made like the same.
        no_burden: Store the burdens of `like` as missing, since nobody was sequenced.
        window_kb: The width of a patch, 250 by default.
        min_coverage: Stop if a smaller share of the score's variance is there, or of the wanted dosages where
            there is no score: by default 0.75 with `like`.
        absent_as_ref: Read a site that no record covers as two reference alleles.
        ambiguous: What settles palindromic SNPs and reversed indels that the other SNPs leave open. The
            default is `frequency`, or with `like`, `drop`, so that nobody's dosages depend on who else is in
            the file.
        allow_absent_chromosomes: Go on if per-chromosome files, or with `like` any, lack a needed one.
        ignore_frequencies: Go on even if many frequencies mirror those of `like`.
    """
    if bool(variants) == bool(like):
        raise UserError("Give either --variants LIST or --like PATCHES_OR_RUN.")
    if like and (p is not None or columns):
        raise UserError("--p and --column apply to --variants. With --like, all its variants are needed.")
    if no_burden and (burden is not None or not like):
        raise UserError("--no-burden goes with --like, in the place of --burden.")
    ambiguous = ambiguous or ("drop" if like else "frequency")
    floor = min_coverage if min_coverage is not None else MIN_COVERAGE if like else 0
    with staged(output, force=force) as folder, scratch_folder(output) as scratch:
        cohort = Cohort(genotypes)
        burdens = None if burden is None else Burdens.read(burden, cohort.ids, cohort.build)
        builder = PatchBuilder(
            cohort, scratch, ambiguous, allow_absent_chromosomes, absent_as_ref, floor, burdens
        )
        if like:
            patches = builder.like(
                Path(like), window_kb, ignore_frequencies=ignore_frequencies, no_burden=no_burden
            )
        elif variants:
            request = read_request(variants, cohort, p=p, columns=columns)
            patches = builder.from_list(request, window_width(window_kb or WINDOW_KB))
        parameters = {"p": p, "ambiguous": ambiguous, "absent_as_ref": absent_as_ref}
        parameters |= {"allow_absent_chromosomes": allow_absent_chromosomes}
        inputs = {"genotypes": cohort.provenance(), "variants": variants, "like": like}
        patches.write(folder, output, parameters=parameters, inputs=inputs)
