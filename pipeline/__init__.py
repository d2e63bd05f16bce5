"""The run, and every way in and out."""
