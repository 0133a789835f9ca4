"""Each command of the launcher has a module or a folder here."""
