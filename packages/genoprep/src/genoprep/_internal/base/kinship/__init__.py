"""Copies and relatives, found in stored dosages."""
