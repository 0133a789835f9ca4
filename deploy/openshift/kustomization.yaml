# The KServe runtimes under restricted-v2, which assigns the UID itself.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../kserve]
patches:
  - target: {kind: ServingRuntime}
    patch: |
      - {op: remove, path: /spec/containers/0/securityContext/runAsUser}
