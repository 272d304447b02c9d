"""Summary statistics and scoring files: read in any dialect, written as GWAS-SSF."""

from .read import Sumstats, holds_effects, holds_sumstats, read_sumstats
from .ssf import to_ssf, write_ssf

__all__ = ["Sumstats", "holds_effects", "holds_sumstats", "read_sumstats", "to_ssf", "write_ssf"]
