"""A cohort's related pairs: the table of `kinship`, and the graph that `split` cuts."""
