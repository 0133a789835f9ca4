"""Run a real one-node Kubernetes cluster on cgroup v2, even where the host has neither.

The control plane runs on the host, on 127.0.0.1. containerd and the kubelet would take over the
host's cgroups and network, so they run only in an emulated guest, which can reach nothing else.
"""
