"""This package finds a model, and reads its shape without reading its weights."""
