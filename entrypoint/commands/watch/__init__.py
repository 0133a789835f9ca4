"""With PREFLIGHT_WATCH, the launcher stays as the engine's parent.

`fork.py` runs in the launcher. The rest runs in a fresh interpreter for as long as the engine
does, so it imports little: no dataclasses, pathlib or decimal, and little else of the launcher
until the engine has failed.
"""
