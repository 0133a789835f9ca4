"""This package works out the edits that a manifest needs, as YAML and as JSON patches."""
