"""Tell probes, scrapers and the `status` command where a start stands.

These modules run in the launcher until the fork, and in the watcher after it.
"""
