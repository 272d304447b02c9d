"""What particular programs and consortia call their columns. Names are written as in `fields`."""

from collections.abc import Mapping, Sequence
from dataclasses import field

from ..base.records import record
from .fields import COMMON_NAMES, DOSAGE_WEIGHTS, MODEL_MARKS, RESULTS, SCORE_TERMS, named


@record()
class Dialect:
    """A header with all of `signature` is of this dialect; its `names` replace the common ones."""

    title: str
    signature: str
    names: Mapping[str, str] = field(default_factory=dict)
    raw: bool = True  # a program's own output, whose alleles and frequency are surely what it says
    build: str | None = None
    effect_in_id: bool = False  # the last allele of the ID has the effect
    ssf: bool = False  # chromosome 25 is MT, and `variant_id` gives REF and ALT
    main: str = ""  # of several analyses in one file, the preferred ones, by what their columns' names share
    analyses: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # those whose names share nothing


def _alleles(effect: str, other: str, **names: str) -> dict[str, str]:
    return {"effect_allele": effect, "other_allele": other, **names}


def _weights(beta: str, **names: str) -> dict[str, str]:
    """A weight is not the estimate that an error or a test beside it belongs to."""
    return {**dict.fromkeys(RESULTS, ""), "beta": beta, **names}


_TERM_NAMES = {name: name.replace("_", "") for name in [*MODEL_MARKS, *SCORE_TERMS, *DOSAGE_WEIGHTS]}
_SCORE_NAMES = {
    "status": "status",  # from `read_effects`
    "rsid": "rsid hmrsid",
    "chromosome": f"hmchr {COMMON_NAMES['chromosome']}",
    "base_pair_location": f"hmpos {COMMON_NAMES['base_pair_location']}",
    "reference_allele": "referenceallele hminferotherallele ref",
    "beta": "effectweight",
    "odds_ratio": "",
    "hazard_ratio": "",
    "effect_allele_frequency": "allelefrequencyeffect effectallelefrequency",
    "study": "accession",
    **_TERM_NAMES,
}
_HARMONISED_NAMES = _alleles(
    "hmeffectallele",
    "hmotherallele",
    rsid="hmrsid",
    chromosome="hmchrom",
    base_pair_location="hmpos",
    beta="hmbeta",
    odds_ratio="hmoddsratio",
    hazard_ratio="",
    z="",
    ci_lower="hmcilower",
    ci_upper="hmciupper",
    effect_allele_frequency="hmeffectallelefrequency",
)
_TWO_SAMPLE_MR_NAMES = {
    name: f"({COMMON_NAMES[name].replace(' ', '|')})(outcome|exposure)?"
    for name in COMMON_NAMES
    if name not in {"rsid", "variant_id"}
}
_HTP_NAMES = {
    "beta": "inforegeniebeta effect",  # Effect is an odds ratio where Info has a REGENIE_BETA
    "standard_error": "inforegeniese",
    "ci_lower": "lcieffect",
    "ci_upper": "ucieffect",
    "info": "infoinfo",
    "test": "model",
    "study": "trait",
}
_METAL_NAMES = {"n": "n totalsamplesize totaln weight", "log_10_p_value": "logp"}
_LDAK_NAMES = {
    "beta": "effect (approx)?logor",
    "standard_error": "(approx)?s[de]",
    "z": "(wald|score)stat",
    "p_value": "(wald|score)p",
}
_COJO_ANALYSES = {
    analysis: {"beta": f"b{mark}", "standard_error": f"b{mark}se", "p_value": f"p{mark}"}
    for analysis, mark in [("joint", "j"), ("conditional", "c")]
}

PGS_CATALOG = Dialect(
    "a PGS Catalog scoring file", "effectallele effectweight|dosage[012]weight", _SCORE_NAMES
)
GWAS_VCF = Dialect(
    "GWAS-VCF",
    "chrom pos id ref alt qual filter info format",
    {"beta": "es", "z": "ez", "info": "si", "n": "ss", "n_cases": "nc"},
)
REGENIE_HTP = Dialect("REGENIE --htp", "ref alt model effect lcieffect ucieffect", _HTP_NAMES)
PAN_UKB = Dialect("Pan-UKB", "ref alt (beta|se)(meta|metahq|afr|amr|csa|eas|eur|mid)", main="metahq meta")
# The first that fits is taken.
DIALECTS = [
    PGS_CATALOG,
    GWAS_VCF,
    Dialect("GWAS Catalog harmonised", "hmeffectallele hmpos", _HARMONISED_NAMES, raw=False, build="GRCh38"),
    Dialect(
        "harmonised GWAS-SSF", "basepairlocation effectallele hmcode", raw=False, build="GRCh38", ssf=True
    ),
    Dialect("GWAS-SSF", "chromosome basepairlocation effectallele", raw=False, ssf=True),
    Dialect("TwoSampleMR", "effectallele(outcome|exposure)", _TWO_SAMPLE_MR_NAMES, raw=False),
    Dialect("REGENIE", "genpos allele0 allele1 log10p.*", {"base_pair_location": "genpos"}),
    REGENIE_HTP,
    Dialect(
        "BOLT-LMM",
        "allele1 allele0 pboltlmm(inf)?|plinreg",
        {"p_value": "pboltlmm pboltlmminf plinreg", "chi_square": "chisqboltlmm chisqboltlmminf chisqlinreg"},
    ),
    Dialect(
        "SAIGE",
        "allele1 allele2 a[cf]allele2|pvaluena|isspa.*",
        _alleles("allele2", "allele1", effect_allele_frequency="afallele2"),
    ),
    # Its n_miss counts the people who were not tested.
    Dialect(
        "GEMMA",
        "ps allele1 allele0",
        {"base_pair_location": "ps", "p_value": "pwald plrt pscore", "n": "nobs n"},
    ),
    # Z, N and FRQ repeat its input.
    Dialect("MTAG", "a1 a2 mtagbeta", {"effect_allele_frequency": "frq freq metafreq"}, main="mtag"),
    Dialect("METAL", "markername allele1 allele2 effect|zscore direction|freq1", _METAL_NAMES),
    Dialect("a table like METAL's", "markername allele1 allele2 effect|zscore", _METAL_NAMES, raw=False),
    Dialect("DIAGRAM", "chrposition allele1 allele2 effect stderr"),
    Dialect("GWAMA", "rsnumber referenceallele otherallele", _alleles("referenceallele", "otherallele")),
    Dialect(
        "CARDIoGRAM",
        "referenceallele otherallele logodds",
        _alleles(
            "referenceallele",
            "otherallele",
            effect_allele_frequency="refallelefrequency",
            reference_allele="",
        ),
    ),
    Dialect(
        "SNPTEST",
        "allelea alleleb frequentistaddpvalue",
        _alleles(
            "alleleb",
            "allelea",
            beta="frequentistaddbeta1",
            standard_error="frequentistaddse1",
            p_value="frequentistaddpvalue",
            n="alltotal",
            n_cases="casestotal",
            n_controls="controlstotal",
        ),
    ),
    Dialect(
        "PLINK 2", "id a1 obsct", _alleles("a1", "omitted a2", z="zstat tstat", reference_allele="ref ax")
    ),
    Dialect("PLINK 1 --assoc", "snp a1 fa fu a2", {"effect_allele_frequency": "fu"}),
    Dialect("a table like PLINK 1's", "snp bp nmiss a2", {"z": "stat t"}, raw=False),
    Dialect("PLINK 1", "snp bp nmiss", {"z": "stat t"}),
    Dialect("PLINK --meta-analysis", "snp n p pr q i", {"n": ""}),  # its N counts studies
    Dialect("PGC daner", r"a1 a2 frqa\d+ frqu\d+", {"effect_allele_frequency": r"frqu\d+"}),
    Dialect("PGC", "a1 a2 fcas fcon", {"effect_allele_frequency": "fcon"}),
    Dialect("fastGWA", "snp a1 a2 af1"),
    Dialect("GCTA-COJO", "snp a1 a2 freq b se p", raw=False),
    Dialect("GCTA-COJO's results", "snp refa b se p", {"effect_allele": "refa"}, analyses=_COJO_ANALYSES),
    Dialect("GCTB", "name a1 a2 a1frq a1effect", _weights("a1effect", variant_id="name")),
    Dialect("SBayesRC", "snp a1 beta se pip", _weights("beta")),
    Dialect("LDAK", "predictor a1 a2 (wald|score)(stat|p)", _LDAK_NAMES),
    Dialect(
        "LDAK's summaries", "predictor a1 a2 direction", {"direction": "direction", "chi_square": "stat"}
    ),
    Dialect(
        "LDAK's weights", "predictor a1 a2 centre", _weights(r"effect(best)? ensemble (effect|model)\d+")
    ),
    Dialect("FinnGen", "ref alt sebeta afalt"),
    Dialect(
        "a meta-analysis of COVID-19 HGI, GBMI or FinnGen",
        "ref alt (all)?invvarmetabeta",
        {"n": "allmetasamplen n"},  # all_meta_N counts studies
        main="allinvvarmeta invvarmeta",
    ),
    PAN_UKB,
    Dialect("BCAC", "a0 a1 bcac.*beta", {"rsid": "phase31kgid"}, main="bcaconcoicogsgwas"),
    Dialect("BCAC", "effectmeta baselinemeta betameta", _alleles("effectmeta", "baselinemeta"), main="meta"),
    Dialect("GLGC", "snphg19 rsid a1 a2", {"variant_id": "snphg19"}, build="GRCh37"),
    Dialect(
        "Neale lab",
        "variant minorallele ncompletesamples",
        {"n": "ncompletesamples", "z": "tstat"},
        build="GRCh37",
        effect_in_id=True,
    ),
    # Without the columns of its own log, its output is told from a table whose A1 has the effect by evidence.
    Dialect(
        "MungeSumstats",
        "snp a1 a2 imputation(snp|a1|a2|beta|se|zscore.*)|flipped|convert(nint|largep|negp|multirssnp)",
        _alleles("a2", "a1"),
        raw=False,
    ),
]
PLAIN_TABLE = Dialect("a table with common column names", "", {"status": "status", **_TERM_NAMES}, raw=False)
# What `clump` writes, and what `sumstats`, `liftover`, `harmonize` and `gwas` write first.
OWN_TABLE = Dialect("a table that genoprep wrote", "", {"status": "status"})
_OWN_HEADERS = [
    "variant neg_log_10_p_value beta standard_error n id ld",
    "chromosome base_pair_location effect_allele other_allele beta standard_error effect_allele_frequency "
    "neg_log_10_p_value p_value rsid info n",
]


def _numbered(title: str, *fields: str) -> Dialect:
    return Dialect(title, "", {name: str(number) for number, name in enumerate(fields, 1)})


# Files without a header, whose columns are named by number. The keys match what those hold: [a]lleles,
# [n]umbers or other [t]ext.
HEADERLESS = {
    ".": _numbered("a list of variants", "variant_id"),
    ".an": _numbered("a score file for PLINK", "variant_id", "effect_allele", "beta"),
    "..naan": _numbered(
        "weights from PRS-CS", "chromosome", "variant_id", "base_pair_location", "effect_allele",
        "other_allele", "beta",
    ),
}  # fmt: skip


def find_dialect(header: Sequence[str]) -> Dialect:
    written = " ".join(header) + " "
    if "effect_weight" not in header and any(written.startswith(f"{own} ") for own in _OWN_HEADERS):
        return OWN_TABLE
    return next((d for d in DIALECTS if all(named(n, header) for n in d.signature.split())), PLAIN_TABLE)
