"""This package finds out what the installed vLLM has, from its record or from its files.

The record holds vLLM's own answers, which `llm-entrypoint prepare` saves at image build.
"""
