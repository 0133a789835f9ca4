"""Make model folders that look like published ones, but hold no weight data."""
