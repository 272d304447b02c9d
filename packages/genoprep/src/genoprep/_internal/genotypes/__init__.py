"""People × variants, from any format, in blocks.

`readers/` gives the blocks of one file. `samples` lines up the people of several, and `sources` reads each
file for them. `split_records` mends calls that splitting took apart, and `joining/` merges files of different
people, with `overlaps` for a site that one of them lacks. `cohort` is the way in: it runs all this, lifts the
positions, and adds the statistics of `quality` and `counts`. `dosages` packs the result into bytes and
`store` writes it.
"""
