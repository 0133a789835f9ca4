"""This package reads what the user asked for: arguments, variables and the model file."""
