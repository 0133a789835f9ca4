"""This package reads the containers of Kubernetes and Compose manifests."""
