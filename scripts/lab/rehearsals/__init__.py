"""Provide the starts of `vllm serve` that rehearsals are judged on.

starts/ lists them, and models/ makes the folders that they serve.
"""

from lab.rehearsals.start import Start
from lab.rehearsals.tables import broken_starts, cpu_starts, working_starts

__all__ = ["Start", "broken_starts", "cpu_starts", "working_starts"]
