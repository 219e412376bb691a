# Four ranks of the heat example, one to a pod. Set the image below, and fill in
# the secret on the way to the cluster:
#   sed "s/^  secret: .*/  secret: '$(openssl rand -hex 32)'/" kubernetes.yaml | kubectl create -f -
apiVersion: v1
kind: Secret
metadata:
  name: heat
stringData:
  # Ranks refuse an empty secret, so this file cannot start a job with a known one.
  secret: ""
---
apiVersion: v1
kind: Service
metadata:
  name: heat
spec:
  # A headless Service gives each pod a name: heat-0.heat, heat-1.heat and so on.
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    job-name: heat
---
apiVersion: batch/v1
kind: Job
metadata:
  name: heat
spec:
  completionMode: Indexed
  # These two and WEFT_SIZE must be equal.
  completions: 4
  parallelism: 4
  # A pod that is replaced cannot rejoin its job, so one failure ends it.
  backoffLimit: 0
  template:
    spec:
      subdomain: heat # the Service's name
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532 # lets the image's user read the secret
      containers:
        - name: rank
          image: registry.example.com/weft-heat:1
          env:
            # The rank is JOB_COMPLETION_INDEX. A JobSet repeats that in each of
            # its Jobs, so pods of several Jobs need a WEFT_RANK each.
            - name: WEFT_SIZE
              value: "4"
            - name: WEFT_ROOT
              value: heat-0.heat:17000
            - name: WEFT_SECRET_FILE
              value: /run/weft/secret
            - name: WEFT_TLS
              value: "1"
          resources:
            requests:
              cpu: "1"
              memory: 256Mi
          volumeMounts:
            - name: secret
              mountPath: /run/weft
              readOnly: true
      volumes:
        - name: secret
          secret:
            secretName: heat
            defaultMode: 288 # 0440
