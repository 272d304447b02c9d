"""What each command writes. --force replaces only what fits the command's entry here."""

import re
from collections.abc import Sequence

from .recognition import File, Folder, Manifest, Members, Side, marked, table

# From matplotlib: a PNG of 300 dots per inch, which is 11,811 a metre, or an SVG without the usual date.
_FIGURE = marked(
    rb"\x89PNG.{0,200}Matplotlib.{0,200}pHYs\0\0\x2e\x23|<\?xml(?!.{0,999}<dc:date>).{0,999}Matplotlib",
    telling=False,
)


def _files(names: str) -> Members:
    """From patterns with spaces between them, in which a dot is only a dot."""
    return dict.fromkeys(names.replace(".", r"\.").split())


def _figures(names: str) -> Side:
    return Side(rf"({names})\.(png|svg)", _FIGURE)


def _tsv(name: str, header: str) -> Side:
    return Side(rf"{name}\.tsv", table(header))


def _study(manifest: Manifest) -> Members:
    # A patch set that `patchify` put among them names neither of these inputs.
    prepared = Folder("patches", lambda own: PATCHES.members(own) if "sumstats" in own["inputs"] else {})
    genome = Folder("patches", lambda own: PATCHES.members(own) if "effects" in own["inputs"] else {})
    members = dict(_files("clumps.tsv outcomes.tsv") if "n_above_p" in manifest else {})
    for cohort in map(re.escape, manifest["inputs"]["cohorts"]):
        members |= {rf"{cohort}/p[\d.e-]+": prepared, f"{cohort}/genome": genome}
    return members


def trait_stems(traits: Sequence[str]) -> list[str]:
    """A name for each trait's files, distinct on any file system."""
    plain = [re.sub(r"[^A-Za-z0-9_]", "_", name)[:60] for name in traits]
    distinct = len({name.lower() for name in plain}) == len(plain)
    return [name if distinct else f"{number}_{name}" for number, name in enumerate(plain, 1)]


def trait_folders(manifest: Manifest) -> list[str]:
    """Where a run of several traits keeps each one's own run."""
    return [f"traits/{name}" for name in trait_stems(manifest.get("traits", []))]


def _gwas_tables(manifest: Manifest) -> Members:
    return _files(f"({'|'.join(trait_stems(manifest['traits']))}).(tsv|(outcomes|summary).tsv|qq.(png|svg))")


def _run(manifest: Manifest) -> Members:
    if folders := trait_folders(manifest):
        return {
            **_files("(variants|patches|sharing|gwas_people|sets).tsv posterior.safetensors"),
            **dict.fromkeys(folders, RUN),
        }
    names = "weights.safetensors (variants|patches|people|percentiles|gwas_people|probes|sets).tsv"
    if manifest["method"] == "vader":
        return _files(
            f"{names} (history|terms|pairs|burdens).tsv (checkpoint|posterior|regression).safetensors"
        )
    return _files(
        f"{names} {'trials.tsv search.safetensors' if 'hyperparameters' in manifest else 'outcomes.tsv'}"
    )


def _comparison(manifest: Manifest) -> Members:
    tables = "validation.tsv table2(.groups|.pairs|.percentiles|.calibration|.checks)?.tsv"
    members = dict(_files(f"{tables} (roc|precision_recall|r2|calibration).(png|svg)"))
    for method, identity in manifest["parameters"].items():
        sources = re.findall("^checksum of (.+) and its people$", "\n".join(identity), re.MULTILINE)
        run = f"runs/{method}/({'|'.join(map(re.escape, sources))})"
        members |= {rf"predictions/{method}\.tsv": None, run: RUN}
        members[rf"{run}\.partial"] = TRAINING
    return members


_SIMULATED = """
    (phenotypes|second_phenotypes|panel_ancestry|truth|genetic_values).tsv sumstats.tsv.gz
    panel.vcf.gz(.tbi)? cohort/chr[0-9]+.vcf.gz(.tbi)? second_cohort.(bed|bim|fam)
    polygenic/(phenotypes|second_phenotypes|truth|interactions|genetic_values).tsv polygenic/sumstats.tsv.gz
    traits/(phenotypes|second_phenotypes|truth|correlations|genetic_values).tsv
    (onset|rare)/(phenotypes|second_phenotypes|truth|genetic_values).tsv
    rare/(second_)?exomes.vcf.gz(.tbi)? rare/genes.bed
"""
_REPORTED = """
    (funnel|training|trials|scores|comparison|roc|stratification|person_(score|risk|regions))(_[0-9]+)?.(png|svg)
    (pairs|manhattan|close_up|classical|bimodality|deletion|agreement)(_[0-9]+)?.(png|svg)
    (map|cluster_patches|cluster_effects|perturb|associations|onset)(_[0-9]+)?.(png|svg)
    (regions|correlations|classical|funnel|person).tsv
"""

STORE = Folder(
    "store", lambda _: _files("(context[0-9]+.)?(dosages.npy|(samples|variants).tsv) outcomes.tsv")
)
PATCHES = Folder(
    "patches", lambda _: _files("dosages.npy (samples|variants|patches|outcomes|gwas_people|sets).tsv")
)
STUDY = Folder("study", _study)
SIMULATION = Folder("simulation", lambda _: _files(_SIMULATED))
RUN = Folder("run", _run)
_UNFINISHED = (
    "(trials|outcomes|sharing).tsv search.safetensors (checkpoint|weights|posterior|regression|search).tmp"
)
_OF_TRAINING = {**_run({"method": "vader"}), **_files(_UNFINISHED)}
TRAINING = Folder(None, lambda _: {**_OF_TRAINING, r"traits/\w+": Folder(None, lambda _: _OF_TRAINING)})
COMPARISON = Folder("comparison", _comparison)
FIGURES = Folder("figures", lambda _: _files(_REPORTED))
GWAS_OF_SEVERAL = Folder("gwas", _gwas_tables)

_SSF = (
    "chromosome base_pair_location effect_allele other_allele beta standard_error effect_allele_frequency "
    "neg_log_10_p_value p_value rsid info n"
)
_PEOPLE = "( gwas_people)?"
_CLEAN_SSF = f"{_SSF}( effect_weight| ref_allele)?{_PEOPLE}"
_COMPONENTS = r"( PC\d+)+"
_PLACE = r"\S+:\d+"
_STATUSES = _tsv("outcomes", "variant status")
_MATCHES = _tsv("outcomes", "line id given variant match status dropped_in")

SUMSTATS = File("genoprep sumstats", table(_CLEAN_SSF), [_tsv("outcomes", "line id status")])
HARMONIZED = File("genoprep harmonize", table(f"{_SSF} variant{_PEOPLE}"), [_MATCHES])
GWAS = File(
    "genoprep gwas",
    table(f"{_SSF} variant model{_PEOPLE}"),
    [_STATUSES, _tsv("summary", "trait method people variants lambda ..."), _figures("qq")],
)
LIFTED = File(
    "genoprep liftover",
    table(
        rf"{_CLEAN_SSF}|variant( (beta|standard_error|neg_log_10_p_value|n|gwas_people))+|{_PLACE}\S*",
        common=".*",
    ),
    [_tsv("outcomes", "line id variant lifted status")],
)
CLUMPS = File(
    "genoprep clump",
    table(f"variant neg_log_10_p_value beta standard_error n id ld n_members members{_PEOPLE}"),
    [_MATCHES],
)
QC = File("genoprep qc", table("variant af info status id missing info_source( hwe_p)?"))
SAMPLE_QC = File(
    "genoprep qc --samples", table("IID call_rate heterozygosity sex status recorded_sex x_inbreeding")
)
DOSAGES = File(
    "genoprep export", table(rf"IID( {_PLACE}:\S+)*", common=".*"), [_tsv("outcomes", "variant id status")]
)
PUBLISHED_SCORES = File(
    "genoprep score",
    table("IID weights score coverage( z percentile)? filled_score note( in_gwas)?"),
    [_tsv("outcomes", "weights line id given variant match status share")],
)
BURDENS = File(
    "genoprep burden",
    table(r"IID( \S+)+", common=".*"),
    [
        _tsv("sets", "variant members common ..."),
        _tsv("outcomes", "set variant counted carriers status"),
    ],
)
PCA = File(
    "genoprep pca",
    table(f"IID{_COMPONENTS}", common=".*"),
    [
        _STATUSES,
        _tsv("loadings", f"variant af{_COMPONENTS}"),
        _tsv("variance", "component explained( shrinkage)?"),
        Side(r"reference\.tsv", table(f"IID{_COMPONENTS}", common=".*"), lambda given: given["reference"]),
    ],
)
ANCESTRY = File(
    "genoprep ancestry",
    table(f"IID ancestry{_COMPONENTS} distance outlier coverage( nearest)?"),
    [_STATUSES, Side(r"plot\.svg", _FIGURE)],
)
KINSHIP = File("genoprep kinship", table("IID1 IID2 kinship sites degree"))
SPLIT = File(
    "genoprep split",
    table("(?!.* percentile coverage split$).+ split", ".* (train|validation|test|NA)", common=".*"),
    [_tsv("sets", "split people cases")],
)

SCORES = File(
    "vader-core predict",
    table("IID( trait)? score ... percentile coverage split ..."),
    [
        _tsv("incidence", "age( trait)? incidence mortality baseline_hazard ..."),
        _tsv("leakage", "IID( trait)? searched ..."),
    ],
)
SCORING_FILE = File(
    "vader-core export", table("###PGS_CATALOG_SCORING_FILE_-_written_by_vader-core_export.*")
)
DARTH = File(
    "vader-core darth",
    table(rf"IID( trait)?( {_PLACE}-\d+)+"),
    [Side(r"run\.json", marked(rb'\{"format": "vader-core darth run'), after_name=True)],
)
EVALUATION = File(
    "vader-core evaluate",
    table("model( trait)? group n ... (auc|r2|c_index)_low ..."),
    [
        _tsv("pairs", "model( trait)? versus group n ..."),
        _tsv("percentiles", "model( trait)? group from_percentile to_percentile ..."),
        _tsv("calibration", "model( trait)? group decile n predicted (observed|mean) ..."),
        _tsv("checks", "model( trait)? name outcome sentence"),
        _tsv("curves", "model( trait)? group from_percentile to_percentile age at_risk ..."),
    ],
)
REGIONS = File(
    "vader-core regions",
    table("patch chrom start end people mean sd share rank ..."),
    [
        _tsv("correlations", "versus n_patches pearson_r ..."),
        _tsv("classical", "top_share n_patches n ..."),
        _figures(r"manhattan|close_up_\d+|classical|bimodality"),
    ],
)
DELETION = File(
    "vader-core deletion",
    table("order n_deleted n_patches n drop ..."),
    [_tsv("summary", "order area area_low area_high ..."), _figures("curves")],
)
AGREEMENT = File(
    "vader-core agreement",
    table("first second n pearson_means spearman_means ..."),
    [_tsv("patches", "patch run share rank across_people"), _figures("leading")],
)
CLUSTERS = File(
    "vader-core cluster",
    table("IID cluster umap_1 umap_2"),
    [
        _tsv("summary", "cluster people share dominant_patch ..."),
        _tsv("patches", "cluster patch mean central_mean excess dominant"),
        Side(
            r"map\.safetensors",
            marked(rb".{8}\{.*vader-core cluster map"),
            lambda given: not given["like"],
        ),
    ],
)
PERTURBATION = File("vader-core perturb", table("cluster patch dominant ... between_median ..."))
ASSOCIATIONS = File("vader-core associate", table("label kind patch people members r p q ..."))
REPORT = File(
    "vader-core report",
    marked(rb"<!DOCTYPE html>.*<p>Made by vader-core "),
    [Side("figures", FIGURES, lambda given: ".htm" in str(given["output"]).lower())],
)

FOLDERS = [STORE, PATCHES, STUDY, SIMULATION, RUN, COMPARISON, FIGURES, GWAS_OF_SEVERAL]
FILES = [kind for kind in list(globals().values()) if isinstance(kind, File)]
