"""The agent loop and the types around it. Nothing here knows about projects, Docker or any provider."""
