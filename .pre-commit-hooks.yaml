# It checks whole folders: an object may build on one in a file that did not change.
- id: llm-entrypoint-check
  name: llm-entrypoint check
  description: Plan the vLLM and llama-server containers of Kubernetes and Compose manifests.
  entry: llm-entrypoint check --quiet
  args: [.]
  language: python
  pass_filenames: false
  files: (\.ya?ml|\.json|\.env)$
