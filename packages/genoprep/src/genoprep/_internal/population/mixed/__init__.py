"""The mixed model of a GWAS.

A `panel` of variants shows the people's `structure`: ancestry, close relatives, and how alike genomes are.
That gives the trait a `covariance`. Each of the `regions` gets a `model` without its own variants, and the
tails of a binary trait's tests come from the `saddlepoint`.
"""
