"""This package finds the cause of a crash or a hang in an engine's log.

`log_blocks` reads the bytes, and `lines` strips each line's prefixes. `clues` judges a line by the
`signatures`, `starts` keeps the best evidence of each start, and `wording` turns it into a finding.
`waits` follows a start that may hang, and `memory_plan` says what to shrink after an OOM kill.
`diagnosis` runs these steps.
"""
