"""With PREFLIGHT_WATCH, the launcher stays as the engine's parent, which is called the watcher.

`fork.py` runs in the launcher. The other modules run in a fresh interpreter for as long as the
engine does, so they import little: no dataclasses, pathlib or decimal, and few of the launcher's
modules until the engine has failed.
"""
