apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [no-command.yaml, command.yaml]
components: [../inject]
