"""Finding a model, and reading its shape from headers alone."""
