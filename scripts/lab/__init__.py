"""The lab provides real engines, models and limits for the tests, the demo and the benchmarks."""
