# Two servers that share the pipelines through a PostgreSQL control database.
# Set the image and --url, and create the two Secrets that docs/install.md describes.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: syphon
  labels: {app.kubernetes.io/name: syphon}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: syphon}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    metadata:
      labels: {app.kubernetes.io/name: syphon}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: syphon}
      containers:
        - name: syphon
          # No image is published. Build the Dockerfile, and push it to your own registry.
          image: registry.example.com/syphon:v0.0.0
          args:
            - serve
            - --log-format=json
            - --state=/var/lib/syphon
            - --name=$(POD_NAME)
            - --listen=0.0.0.0:8420
            - --url=https://syphon.example.com
            - --tls-cert=/etc/syphon/tls/tls.crt
            - --tls-key=/etc/syphon/tls/tls.key
            - --database=${file:/etc/syphon/secrets/database-url}
            - --key-file=/etc/syphon/secrets/key
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - {name: GOMEMLIMIT, value: 1700MiB}
          ports:
            - {name: https, containerPort: 8420}
          startupProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            periodSeconds: 2
            failureThreshold: 60
          # Not /readyz: a restart does not mend the control database.
          livenessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/syphon}
            - {name: tmp, mountPath: /tmp}
            - {name: secrets, mountPath: /etc/syphon/secrets, readOnly: true}
            - {name: tls, mountPath: /etc/syphon/tls, readOnly: true}
      volumes:
        # Under leases a source lets go of a change only once the target has it, so a spool may be lost.
        - {name: state, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - name: secrets
          secret: {secretName: syphon, defaultMode: 0440}
        - name: tls
          secret: {secretName: syphon-tls, defaultMode: 0440}
---
apiVersion: v1
kind: Service
metadata:
  name: syphon
  labels: {app.kubernetes.io/name: syphon}
spec:
  selector: {app.kubernetes.io/name: syphon}
  ports:
    - {name: https, port: 443, targetPort: https}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: syphon
  labels: {app.kubernetes.io/name: syphon}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: syphon}
