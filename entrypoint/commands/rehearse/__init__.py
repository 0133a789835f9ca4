"""`rehearse` lets the installed engine judge a start, with no GPU and no weight data."""
