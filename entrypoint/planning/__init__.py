"""This package runs an engine's steps over a draft of the start, and judges the result.

Begin with draft.py and runner.py, which define drafts, steps, rules and readers.
"""
