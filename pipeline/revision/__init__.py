"""Changing a project that exists: the same run, on a copy, held to the tests that passed before."""
