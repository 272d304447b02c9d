"""VCF and BCF.

`reader` finds records through `index`, and loads them in batches from `text` or `bcf`. `table` makes variants
of their first nine columns, and `decoder` dosages of the rest: by `kernels` or, in a small file, `lookup`,
which follow a `plan`, or else by the plain rules of `dosage`, on fields that `records` has parsed.
"""
