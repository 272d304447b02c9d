"""Published scores, applied to a cohort.

`weights` reads the files. `records` finds their terms among a cohort's records, `fit` judges the result, and
the records are streamed once, into `sums`. `reference` does the same for a reference panel, to place each
person among its people. `scorer` runs these steps, and `table` words the result.
"""
