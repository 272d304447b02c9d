"""What programs call their columns.

A name here is a regular expression for a whole column name in lower case and without punctuation, so
`pvalue` stands for `P-value`, `p.value` and `P_VALUE`. Of several names, the first that the file has is used.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

# The fields, named as in GWAS-SSF where it has them, with the names that mean the same in every program.
COMMON_NAMES = {
    "rsid": "rsid rsids dbsnp rsnumber rs snprsid",
    "variant_id": "variantid variant snp snpid id markername markerid marker varid variantname snpname "
    "uniqid cptid predictor name",
    "chromosome": "chromosome chr chrom chrname chromosomename variantchromosome chrid",
    "base_pair_location": "basepairlocation bp pos position chrposition variantposition basepair bppos "
    "(pos|position|bp)(b3[78]|hg19|hg38|grch3[78]|build3[78])",
    "effect_allele": "effectallele ea testedallele testallele codedallele riskallele incallele "
    "(variant)?a1 allele1",
    "other_allele": "otherallele nea oa noneffectallele noncodedallele nonriskallele decallele "
    "(variant)?a2 a0 allele2 allele0",
    "reference_allele": "ref refallele referenceallele",
    "alternate_allele": "alt alt1 altallele alternateallele alternativeallele",
    "beta": "beta b effect effectsize logor logodds lnor effecta1 estimate",
    "odds_ratio": "oddsratio or",
    "hazard_ratio": "hazardratio hr",
    "standard_error": "standarderror se stderr sebeta betase logorse selogor stderrlogor stderror",
    "ci_lower": "cilower l95 or95l orlower",
    "ci_upper": "ciupper u95 or95u orupper",
    "z": "z zscore zstat zvalue",
    "chi_square": "chisq chi2",
    "p_value": "pvalue p pval",
    "neg_log_10_p_value": "neglog10pvalue neglog10p neglog10pval mlog10p mlogp minuslog10p lp",
    "log_10_p_value": "log10p log10pvalue log10pval",  # written with either sign
    "effect_allele_frequency": "effectallelefrequency eaf effectallelefreq effectaf (variant)?a1freq "
    "a1frq freq1 freqa1 af1 freqtestedallele(inhrs)? codedallelefreq freq frq af",
    "alternate_allele_frequency": "afalt altaf altfreq altfreqs",
    "info": "info impinfo imputationinfo infoscore machr2 rsq",
    "n": "n samplesize ntotal totaln totalsamplesize nsamples obsct nmiss",
    "n_cases": "ncases? nca ncas numcases casect",
    "n_controls": "ncontrols? nco ncon nctrls? numcontrols ctrlct",
    "n_effective": "neff neffective effectiven",
    "n_effective_half": "neffhalf neffdiv2",
    "test": "test",
}
# Effect alleles by custom only: some programs give these names to the other allele.
BARE_EFFECT_ALLELE = "(variant)?a1|allele1"
# The columns of a scoring file that mark a row as not additive, and the reason that such a row gets.
SCORE_TERMS = {
    "is_dominant": "dominant_term",
    "is_recessive": "recessive_term",
    "is_haplotype": "haplotype_term",
    "is_diplotype": "haplotype_term",
    "is_interaction": "interaction_term",
}


@dataclass(frozen=True)
class Dialect:
    """A header with all of `signature` is of this dialect; its `names` replace the common ones."""

    title: str
    signature: str
    names: Mapping[str, str] = field(default_factory=dict)
    raw: bool = True  # a program's own output, whose frequency is surely the effect allele's
    build: str | None = None
    effect_in_id: bool = False  # the last allele of the ID has the effect


def _alleles(effect: str, other: str, **names: str) -> dict[str, str]:
    return {"effect_allele": effect, "other_allele": other, **names}


_SCORE_NAMES = {
    "rsid": "rsid hmrsid",
    "chromosome": "hmchr chrname chromosome",
    "base_pair_location": "hmpos chrposition basepairlocation",
    "reference_allele": "referenceallele hminferotherallele",
    "beta": "effectweight",
    "odds_ratio": "",
    "hazard_ratio": "",
    "effect_allele_frequency": "allelefrequencyeffect effectallelefrequency",
    **{term: term.replace("_", "") for term in SCORE_TERMS},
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

PGS_CATALOG = Dialect("a PGS Catalog scoring file", "effectallele effectweight|dosage1weight", _SCORE_NAMES)
GWAS_VCF = Dialect(
    "GWAS-VCF",
    "chrom pos id ref alt qual filter info format",
    {"beta": "es", "z": "ez", "info": "si", "n": "ss", "n_cases": "nc"},
)
# The first that fits is taken.
DIALECTS = [
    PGS_CATALOG,
    GWAS_VCF,
    Dialect("GWAS Catalog harmonised", "hmeffectallele hmpos", _HARMONISED_NAMES, raw=False, build="GRCh38"),
    Dialect("harmonised GWAS-SSF", "basepairlocation effectallele hmcode", raw=False, build="GRCh38"),
    Dialect("GWAS-SSF", "chromosome basepairlocation effectallele", raw=False),
    Dialect("a variant list with statistics", "variant neglog10pvalue", effect_in_id=True),
    Dialect("TwoSampleMR", "effectallele(outcome|exposure)", _TWO_SAMPLE_MR_NAMES, raw=False),
    Dialect("REGENIE", "genpos allele0 allele1 log10p", {"base_pair_location": "genpos"}),
    Dialect(
        "BOLT-LMM",
        "allele1 allele0 pboltlmm(inf)?|plinreg",
        {"p_value": "pboltlmm pboltlmminf plinreg", "chi_square": "chisqboltlmm chisqboltlmminf chisqlinreg"},
    ),
    Dialect(
        "SAIGE",
        "allele1 allele2 a[cf]allele2",
        _alleles("allele2", "allele1", effect_allele_frequency="afallele2"),
    ),
    Dialect("GEMMA", "ps allele1 allele0", {"base_pair_location": "ps", "p_value": "pwald plrt pscore"}),
    Dialect(
        "METAL",
        "markername allele1 allele2 effect|zscore",
        {"n": "n totalsamplesize totaln weight", "log_10_p_value": "logp"},
    ),
    Dialect("GWAMA", "rsnumber referenceallele otherallele", _alleles("referenceallele", "otherallele")),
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
    Dialect("PLINK 1", "snp bp nmiss", {"z": "stat t"}),
    Dialect("PGC daner", r"a1 a2 frqa\d+ frqu\d+", {"effect_allele_frequency": r"frqu\d+"}),
    Dialect("PGC", "a1 a2 fcas fcon", {"effect_allele_frequency": "fcon"}),
    Dialect("fastGWA", "snp a1 a2 af1"),
    Dialect("GCTA-COJO", "snp a1 a2 freq b se p", raw=False),
    Dialect("FinnGen", "ref alt sebeta afalt"),
    Dialect(
        "Neale lab",
        "variant minorallele ncompletesamples",
        {"n": "ncompletesamples", "z": "tstat"},
        build="GRCh37",
        effect_in_id=True,
    ),
    # Without the columns of its own log, its output cannot be told from a table whose A1 has the effect.
    Dialect(
        "MungeSumstats",
        "snp a1 a2 imputation(snp|a1|a2|beta|se|zscore.*)|flipped|convert(nint|largep|negp|multirssnp)",
        _alleles("a2", "a1"),
        raw=False,
    ),
]
PLAIN_TABLE = Dialect("a table with common column names", "", raw=False)
