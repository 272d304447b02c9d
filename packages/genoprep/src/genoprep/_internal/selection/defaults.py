"""Settings, most of them the paper's. The command line shows them without importing anything heavy."""

MAF = 0.01
INFO = 0.8
CALL_RATE = 0.9
HWE = 1e-6
R2 = 0.8
KB = 125.0
WINDOW_KB = 250.0
P = 5e-4
THRESHOLDS = (5e-8, 5e-7, 5e-6, 5e-5, P)
GENOME_VARIANTS = 500_000
MIN_COVERAGE = 0.75  # the floor that pgsc_calc uses
COMPONENTS = 10
# These choose the variants for principal components; the paper gives no values.
PRUNING_MAF = 0.05
PRUNING_R2 = 0.2
MAX_MAF = 0.01  # of an allele that counts in a burden
MIN_SEQUENCED = 0.5  # the share of a set in which a person needs calls
