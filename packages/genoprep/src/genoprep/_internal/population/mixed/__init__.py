"""The mixed model of a GWAS.

A `panel` of variants shows the people's `structure`: ancestry, groups and close relatives. That gives the
trait a `covariance`, with a form of `low_rank`. The `model` tests each of the `regions` without its own
variants, and takes the tails of a binary trait's tests from the `saddlepoint`.
"""
