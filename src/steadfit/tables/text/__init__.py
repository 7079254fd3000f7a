"""Delimited text: its encoding, dialect and layout."""
