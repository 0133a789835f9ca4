"""Let a release of vLLM judge the launcher's refusals, their twins and its repairs.

cases.py gathers the starts from the tests' tables, claims.py says what the launcher claims of
each, and comparison.py holds the claims against the rehearsals. scripts/add-vllm runs all three.
"""
