"""This package reads a Hugging Face model's config and safetensors headers."""
