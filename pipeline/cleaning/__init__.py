"""Frees the space that old runs and caches take. Only what is recognizably Trivet's is ever removed."""
