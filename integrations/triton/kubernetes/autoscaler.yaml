# An example: it has not been run on a cluster. An adapter must offer Triton's metric to Kubernetes, summed for each pod.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: kiln-triton
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: kiln-triton
  minReplicas: 2
  maxReplicas: 8
  metrics:
    - type: Pods
      pods:
        metric:
          name: nv_inference_pending_request_count
        target:
          type: AverageValue
          averageValue: "16" # About one full batch waiting.
