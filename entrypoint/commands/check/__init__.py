"""Plan the LLM containers of manifests before they are deployed, by the rules of a real start."""
