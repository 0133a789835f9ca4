"""A real Kubernetes cluster of one node, on cgroup v2, for a host that may have neither.

The control plane runs here, on 127.0.0.1. containerd and the kubelet would take over a host's
cgroups and network, so they run only in an emulated guest, which reaches nothing else.
"""
