"""This package holds helpers that know nothing about engines or containers."""
