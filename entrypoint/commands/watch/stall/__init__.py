"""Find out what a stalled start waits for. This runs in a short-lived child of the watcher."""
