"""This package reads the containers of Kubernetes and KServe objects."""
