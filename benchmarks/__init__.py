"""Benchmarks: each module prints a Markdown table."""
