"""The containers of Kubernetes and Compose manifests."""
