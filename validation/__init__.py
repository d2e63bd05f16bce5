"""Evidence about a project: what it imports, and whether it works."""
