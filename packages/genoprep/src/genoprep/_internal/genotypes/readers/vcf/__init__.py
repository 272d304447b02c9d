"""VCF and BCF.

`reader` finds records through `index`, and loads them in batches from `text` or `bcf`. `table` makes variants
of their first nine columns, and `decoder` dosages of the rest. It follows a `plan` with `kernels` and `usual`
or, in a small file, `lookup`. What they decline goes by the plain rules of `dosage`, on fields that `records`
has parsed.
"""
