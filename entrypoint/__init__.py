"""This is the launcher: the first process in a container that serves an LLM.

A start is one attempt to run an engine, which is vLLM or llama-server, with certain arguments and
environment variables. The launcher checks the start, repairs it and sizes it for the machine, and
then execs the engine. The start "as asked" is the one that the user gave, without those changes.

To follow a start through the code, read cli.py, start.py, preflight.py and launch.py in that order.
"""

__version__ = "0.1.0"
