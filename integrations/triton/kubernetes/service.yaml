# An example: it has not been run on a cluster. Triton authenticates no client, so this stays inside the cluster.
apiVersion: v1
kind: Service
metadata:
  name: kiln-triton
spec:
  selector:
    app: kiln-triton
  ports:
    - { name: http, port: 8000, targetPort: http }
    - { name: grpc, port: 8001, targetPort: grpc }
