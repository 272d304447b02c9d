"""Copies and relatives, found in stored dosages. Importing from this folder loads numba."""
