"""This package defines findings, edits and plans, which every other part uses."""
