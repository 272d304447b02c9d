"""How a file is to be read."""

from ..base.records import record
from ..base.sources import TableSource
from .dialects import PGS_CATALOG, Dialect
from .fields import DOSAGE_WEIGHTS, EFFECTS, ERRORS, MODEL_MARKS, TESTS, Columns, named
from .packed import Packed


@record(kw_only=True)
class Layout:
    path: TableSource
    dialect: Dialect
    packed: Packed | None
    columns: Columns
    chosen: frozenset[str]  # the fields whose column the user named
    filled: frozenset[str]  # the fields whose column has values in the first rows
    study: str | None  # the value of the field `study` to read
    decimal_comma: bool
    first_position: int  # of a chromosome
    numbered_bases: bool  # alleles 1 to 4 are A, C, G and T
    has_accessions: bool  # some IDs begin with an rsID and go on, as in rs1:100:A:G
    is_list: bool  # the rows name their variants as CHROM:POS:REF:ALT, and any effect is for ALT
    by_custom: bool  # nothing in the file says that A1 has the effect and not A2
    build: str | None
    counts: tuple[float, float] | None  # cases and controls, where the header gives them
    scaled_by: frozenset[str] = frozenset()  # `af` and `n`, where they turn all z scores into effects
    any_model: bool = False  # dominant, recessive and per-dosage terms are of use to the caller
    model: str | None = None  # dominant or recessive, where the file's name says so
    # Further columns of a scoring file: frequencies by ancestry, rsIDs after any merger, and, where the
    # harmonised positions are read, those that the authors gave.
    group_frequencies: tuple[str, ...] = ()
    current_ids: str | None = None
    authors_positions: str | None = None
    authors_build: str | None = None

    def has(self, *fields: str) -> bool:
        return not self.filled.isdisjoint(fields)

    @property
    def has_tests(self) -> bool:
        """Whether there are p-values, or statistics that give them."""
        return self.has(*TESTS) or (self.has(*EFFECTS) and self.has(*ERRORS))

    @property
    def effects_come_from_z(self) -> bool:
        return self.has("z", "direction") and not self.has(*EFFECTS)

    @property
    def is_score(self) -> bool:
        """Whether the effects are weights, so that a row without one is of no use."""
        return self.from_catalog or (self.has(*EFFECTS) and not self.has_tests and not self.is_list)

    @property
    def has_weights(self) -> bool:
        """Whether the rows are a score, also where a list names them."""
        return self.is_score or (self.has(*EFFECTS) and not self.has_tests)

    @property
    def has_other_models(self) -> bool:
        """Whether some terms may not be additive."""
        return bool(self.model or self.columns.keys() & {*MODEL_MARKS, *DOSAGE_WEIGHTS})

    @property
    def effect_in_id(self) -> bool:
        """Whether the last allele of the ID has the effect, where no column says."""
        return self.dialect.effect_in_id or self.is_list

    @property
    def states_ref(self) -> bool:
        """Whether REF is the genome's. Old scoring files call the other allele so."""
        is_ref = named("ref.*", [self.columns.get("reference_allele", "ref")])
        return bool(is_ref) and not self.from_catalog

    @property
    def from_catalog(self) -> bool:
        return self.dialect is PGS_CATALOG
