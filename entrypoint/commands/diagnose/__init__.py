"""This package finds the cause of a crash in an engine's log.

`log_blocks` reads the bytes, and `lines` strips each line's prefixes. `clues` judges a line by the
`signatures`, `starts` keeps the best evidence of each start, and `wording` turns it into a finding.
`diagnosis` runs these steps.
"""
