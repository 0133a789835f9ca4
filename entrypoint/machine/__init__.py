"""This package holds the facts about a machine, their probes, and the machine file format."""
