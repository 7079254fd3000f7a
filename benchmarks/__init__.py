"""Steadfit and its peers side by side. Run `uv run --group peers python -m benchmarks --help`."""
