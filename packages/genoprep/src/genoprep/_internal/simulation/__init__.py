"""A made-up study with known truth: genomes, a trait, and the files that a real study would have."""
