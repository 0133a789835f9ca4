"""The machine: its facts, the probes that read them, and the file that describes them."""
