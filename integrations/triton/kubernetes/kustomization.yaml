# An example: it has not been run on a cluster. See docs/triton.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - service.yaml
  # - autoscaler.yaml  # needs Prometheus and an adapter for custom metrics
images:
  - name: kiln-triton
    newName: your-registry/kiln-triton
    newTag: your-tag
