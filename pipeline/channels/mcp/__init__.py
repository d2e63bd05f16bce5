"""Trivet as an MCP server. Its modules need the extra `mcp`."""
