"""This package holds the benchmarks. Every target is a ratio measured within one run."""
