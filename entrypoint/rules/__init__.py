"""These rules apply to every engine. A rule takes a draft and yields findings.

Rules are pure functions, except in the modules that say that they touch files.
"""
