"""Rare variants, collapsed by gene or set.

`sets` reads what belongs to each set, and `members` finds that among the records. `alleles` fixes at training
which allele is rare, and `counting` counts those alleles in the people who were sequenced.
"""
