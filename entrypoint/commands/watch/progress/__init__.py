"""The watcher follows a start through its stages, and tells a slow one from a stalled one.

`outlook.py` runs in the launcher, and `stall/` in a short-lived child of the watcher. The other
modules run in the watcher itself, so they import little.
"""
