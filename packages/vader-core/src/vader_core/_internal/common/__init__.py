"""Errors, tables and output folders.

genoprep and vader-core install alone, so each carries this folder. Edit genoprep's copy and run
`nox -s sync`; a test holds the two identical.
"""
