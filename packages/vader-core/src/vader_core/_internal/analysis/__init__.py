"""From DARTH scores to findings: the global view, subgroups of people and associations."""
