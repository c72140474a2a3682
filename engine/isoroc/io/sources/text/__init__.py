"""Readers for text files: CSV and its dialects, JSON Lines and JSON arrays."""
