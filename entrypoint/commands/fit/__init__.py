"""`fit` prints which GPUs hold a model, and how many it needs."""
