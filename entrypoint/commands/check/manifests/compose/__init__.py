"""This package reads the services of a Compose project as containers."""
