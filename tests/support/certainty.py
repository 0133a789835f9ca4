"""These are the three answers that a finding can rest on."""

from entrypoint.core.certainty import fact, unknown

YES, NO, MAYBE = fact("a"), fact("b", False), unknown("nobody said")
