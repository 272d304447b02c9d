"""Work on the people of a cohort: principal components, ancestry, splits and association tests."""
