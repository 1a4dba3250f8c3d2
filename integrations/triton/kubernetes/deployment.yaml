# An example: it has not been run on a cluster. docs/sizing.md says how to choose the resources.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kiln-triton
spec:
  selector:
    matchLabels:
      app: kiln-triton
  template:
    metadata:
      labels:
        app: kiln-triton
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8002"
    spec:
      automountServiceAccountToken: false
      # Longer than the pause before stopping and Triton's exit timeout together.
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
      containers:
        - name: triton
          image: kiln-triton
          command: [tritonserver]
          args:
            - --model-repository=/models
            - --exit-timeout-secs=30
          env:
            - name: KILN_CACHE_DIR
              value: /cache
          ports:
            - { name: http, containerPort: 8000 }
            - { name: grpc, containerPort: 8001 }
            - { name: metrics, containerPort: 8002 }
          resources:
            limits:
              cpu: "4"
              memory: 8Gi
              nvidia.com/gpu: 1 # Leave this out to serve on the CPU.
          # Ten minutes, for models that are compiled and tuned as they load.
          startupProbe:
            httpGet: { path: /v2/health/ready, port: http }
            periodSeconds: 5
            failureThreshold: 120
          readinessProbe:
            httpGet: { path: /v2/health/ready, port: http }
            periodSeconds: 5
          livenessProbe:
            httpGet: { path: /v2/health/live, port: http }
            periodSeconds: 10
          lifecycle:
            preStop:
              # Lets the service stop sending requests before Triton stops taking them.
              exec:
                command: [sleep, "5"]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - { name: models, mountPath: /models, readOnly: true }
            - { name: cache, mountPath: /cache }
      volumes:
        - name: models
          persistentVolumeClaim:
            claimName: kiln-models
            readOnly: true
        - name: cache
          emptyDir: {}
