"""Real engines, real models and real limits, for the tests, the demo and the benchmarks."""
