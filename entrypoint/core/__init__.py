"""This package defines findings, edits and plans, which all the other packages use."""
