# The cache example as a service of three pods, which can grow to five with
#   kubectl scale statefulset cache --replicas 5
# Build the image with --build-arg PACKAGE=./examples/cache, set it below, and fill in the secret:
#   sed "s/^  secret: .*/  secret: '$(openssl rand -hex 32)'/" service.yaml | kubectl create -f -
apiVersion: v1
kind: Secret
metadata:
  name: cache
stringData:
  secret: ""
---
apiVersion: v1
kind: Service
metadata:
  name: cache-ranks
spec:
  # Rank 0 needs its name, cache-0.cache-ranks, before it is ready.
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app: cache
---
apiVersion: v1
kind: Service
metadata:
  name: cache
spec:
  selector:
    app: cache
  ports:
    - port: 80
      targetPort: 18000
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: cache
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app: cache
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: cache
spec:
  serviceName: cache-ranks
  replicas: 3
  # No pod is ready until the first three have met.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app: cache
  template:
    metadata:
      labels:
        app: cache
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app: cache
      containers:
        - name: rank
          image: registry.example.com/weft-cache:1
          args: ["-host=", "-port=18000", "-same-port"]
          env:
            - name: WEFT_RANK
              valueFrom:
                fieldRef:
                  fieldPath: metadata.labels['apps.kubernetes.io/pod-index']
            - name: WEFT_SIZE
              value: "3"
            # With two, it goes on serving while one pod restarts.
            - name: WEFT_MIN_SIZE
              value: "2"
            - name: WEFT_MAX_SIZE
              value: "5"
            - name: WEFT_ROOT
              value: cache-0.cache-ranks:17000
            - name: WEFT_SECRET
              valueFrom:
                secretKeyRef:
                  name: cache
                  key: secret
            - name: WEFT_TLS
              value: "1"
          readinessProbe:
            httpGet:
              path: /
              port: 18000
            periodSeconds: 1
