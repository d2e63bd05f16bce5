"""Runs and chats in a browser. The page polls the logs, so it shows the work of any process, and survives a reload."""
