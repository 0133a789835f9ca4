"""Benchmarks. Every target is a ratio measured within one run."""
