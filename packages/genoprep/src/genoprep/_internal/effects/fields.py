"""What a column can hold, and what most programs call it.

A name here is a regular expression for a whole column name in lower case and without punctuation, so
`pvalue` stands for `P-value`, `p.value` and `P_VALUE`. Earlier names are preferred.
"""

import re
from collections.abc import Collection, Container, Iterable
from functools import cache, lru_cache

from ..base.tables.text import plain_name

Columns = dict[str, str]  # the column of each field

_ON_BUILD = "(b3[78]|hg19|hg38|grch3[78]|build3[78])"
# These leave no doubt that the effect is that allele's, whatever other columns there are.
SURE_EFFECT_ALLELE = (
    "effectallele ea effallele testedallele testallele codedallele countedallele pgseffectallele"
)
# Effect alleles by custom only: some programs give these names to the other allele.
BARE_EFFECT_ALLELE = "(variant)?a1 allele1"

# The fields, named as in GWAS-SSF where it has them.
COMMON_NAMES = {
    "rsid": r"rsid rsids dbsnp rsnumber rs snprsid rsdbsnp\d+",
    "variant_id": "variants? variantid snp snpid id markername markerid marker varid variantname varname "
    "snpname uniqid cptid predictor name",
    "chromosome": "chromosome chr chrom chrname chromosomename variantchromosome chrid chromsome "
    f"chr(omosome)?{_ON_BUILD}",
    "base_pair_location": "basepairlocation bp pos position chrposition variantposition basepair bppos bpos "
    f"(pos|position|bp){_ON_BUILD}",
    "effect_allele": f"{SURE_EFFECT_ALLELE} riskallele incallele {BARE_EFFECT_ALLELE} allele",
    "other_allele": "otherallele pgsotherallele nea oa noneffectallele noncodedallele nonriskallele "
    "decallele (variant)?a2 a0 allele2 allele0",
    "reference_allele": "ref refallele referenceallele",
    "alternate_allele": "alt alt1 altallele alternateallele alternativeallele",
    "beta": "effectweight pgsweight beta b effect effectsize logor logodds lnor estimate est",
    "odds_ratio": "oddsratio or",
    "hazard_ratio": "hazardratio hr",
    "standard_error": "standarderror se stderr sebeta betase logorse selogor stderrlogor stderror logoddsse "
    "effectsizesd sde estse",
    "ratio_standard_error": "orse seor",
    "ci_lower": "cilower l95 or95l orlower ci95l lowerci cilo(wer|w)",
    "ci_upper": "ciupper u95 or95u orupper ci95u upperci cihi(gher|gh)",
    "z": "z zscore zstat zvalue",
    "chi_square": "chisq chi2",
    "p_value": "pvalue p pval p1df",
    "neg_log_10_p_value": "neglog10pvalue neglog10p neglog10pval pvalueneglog10 mlog10p mlogp minuslog10p lp",
    # Logarithms that are written with either sign.
    "log_10_p_value": "log10p log10pvalue log10pval",
    "ln_p_value": "lnp lnpvalue lnpval",
    "effect_allele_frequency": "effectallelefrequency eaf effectallelefreq effectaf (variant)?a1freq "
    "a1frq freq1 freqa1 af1 freqtestedallele(inhrs)? codedallelefreq freq frq af (eaf|af)controls "
    "freq(1|a1|allele1)(hapmap|1000g|esp)(ceu|eur)?",
    "other_allele_frequency": "otherallelefrequency neaf",
    "alternate_allele_frequency": "afalt altaf altfreq altfreqs aaf pooledaltaf allmetaaf",
    "info": "info impinfo imputationinfo infoscore machr2 rsq",
    "n": "n samplesize ntotal totaln totalsamplesize nsamples numsamples obsct nmiss",
    "n_cases": "ncases? nca ncas numcases casect cases",
    "n_controls": "ncontrols? nco ncon nctrls? numcontrols ctrlct controls",
    "n_effective": "neff neffective effectiven effectivesamplesize",
    "n_effective_half": "neffhalf neffdiv2",
    "test": "test",
}
# The columns of a scoring file that mark a row as not about one variant, and the reason that such a row gets.
SCORE_TERMS = {
    "is_haplotype": "haplotype_term",
    "is_diplotype": "haplotype_term",
    "is_interaction": "interaction_term",
}
MODELS = ["dominant", "recessive"]
MODEL_MARKS = ["effect_type", *(f"is_{model}" for model in MODELS)]
DOSAGE_WEIGHTS = [f"dosage_{copies}_weight" for copies in range(3)]
TRAIT = "trait"  # for `--column`: a GWAS-VCF's sample column, or a value of the field `study`

IDS = ["rsid", "variant_id"]
PLACE = ["chromosome", "base_pair_location"]
ALLELES = ["effect_allele", "other_allele", "reference_allele", "alternate_allele"]
LABELS = [*IDS, "chromosome", "test", "study", "status", *MODEL_MARKS, *SCORE_TERMS]
RATIOS = ["odds_ratio", "hazard_ratio"]
EFFECTS = ["beta", *RATIOS]
ERRORS = ["standard_error", "ratio_standard_error", "ci_lower", "ci_upper"]
P_VALUES = ["p_value", "neg_log_10_p_value", "log_10_p_value", "ln_p_value"]
TESTS = [*P_VALUES, "z", "chi_square"]
SIGNED = [*EFFECTS, "z", "direction"]
FREQUENCIES = ["effect_allele_frequency", "other_allele_frequency", "alternate_allele_frequency"]
SIZES = ["n", "n_cases", "n_controls", "n_effective", "n_effective_half"]
COUNTS = ["base_pair_location", *SIZES]
RESULTS = [*EFFECTS, *ERRORS, *TESTS]
NO_STATISTICS = dict.fromkeys([*RESULTS, *SIZES], "")  # as `--column` would leave them all out
NUMBERS = [*COUNTS, *RESULTS, *FREQUENCIES, "info", "direction", *DOSAGE_WEIGHTS]

_plain = lru_cache(4096)(plain_name)


def first_of(fields: Iterable[str], columns: Container[str]) -> str | None:
    """The first of `fields` that has a column."""
    return next((field for field in fields if field in columns), None)


def without(columns: Columns, fields: Collection[str]) -> Columns:
    return {field: name for field, name in columns.items() if field not in fields}


def named(names: str, columns: Iterable[str]) -> list[str]:
    """The `columns` that have any of these `names`."""
    words, patterns = _parted(names)

    def fits(name: str) -> bool:
        return name in words or any(part in name and re.fullmatch(whole, name) for whole, part in patterns)

    return [column for column in columns if fits(_plain(column))]


@cache
def _parted(names: str) -> tuple[set[str], list[tuple[str, str]]]:
    """Plain words, and patterns with some text that every match holds, which spares most the compiler."""
    words = set(filter(str.isalnum, names.split()))
    return words, [(name, _fixed_part(name)) for name in names.split() if name not in words]


def _fixed_part(pattern: str) -> str:
    rest = re.sub(r"\([^()]*\)|\[.*?\]|\\d|\w[?*]", " ", pattern)
    return "" if "|" in rest or "(" in rest else max(re.split(r"\W+", rest), key=len)
