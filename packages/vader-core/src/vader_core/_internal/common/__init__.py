"""Errors, options, tables and the facts of the folder formats.

genoprep and vader-core install alone, so each carries this folder. Edit genoprep's copy and run
`nox -s sync`; a test holds the two identical.
"""
