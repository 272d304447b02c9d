"""From a person's score to what may be said of them: coverage, percentile, probability and risk."""
