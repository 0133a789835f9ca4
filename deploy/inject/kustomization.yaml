# Puts the launcher in front of the engine, in each workload that is labelled
# `llm-entrypoint/inject: "true"`. docs/deploying.md has its use and its limits.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [parts.yaml]
transformers: [steps.yaml]
