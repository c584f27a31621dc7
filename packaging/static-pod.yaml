# For the kubelet's manifest folder. Group 65532 must be able to read /etc/davit, and user 65532
# must own /var/lib/davit.
apiVersion: v1
kind: Pod
metadata:
  name: davit
  namespace: kube-system
  labels:
    component: kube-apiserver
    tier: control-plane
spec:
  hostNetwork: true
  priorityClassName: system-node-critical
  automountServiceAccountToken: false
  # A shutdown-delay-duration of 10 s, 70 s for kube-apiserver, 30 s for etcd, and a margin.
  terminationGracePeriodSeconds: 120
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    seccompProfile:
      type: RuntimeDefault
  containers:
    - name: davit
      image: localhost/davit:latest
      imagePullPolicy: IfNotPresent
      command:
        - davit
        - run
        - --config=/etc/davit/master-config.yaml
        - --watch-config
        - --status-address=127.0.0.1:8081
      terminationMessagePolicy: FallbackToLogsOnError
      # davit replaces a stuck child itself, so /livez is about davit alone.
      startupProbe:
        httpGet: {host: 127.0.0.1, port: 8081, path: /livez}
        periodSeconds: 2
        failureThreshold: 60
      livenessProbe:
        httpGet: {host: 127.0.0.1, port: 8081, path: /livez}
        periodSeconds: 10
        timeoutSeconds: 10
        failureThreshold: 6
      readinessProbe:
        httpGet: {host: 127.0.0.1, port: 8081, path: /readyz}
        periodSeconds: 2
        timeoutSeconds: 10
      resources:
        requests: {cpu: 250m, memory: 1Gi}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
      volumeMounts:
        - {name: config, mountPath: /etc/davit, readOnly: true}
        - {name: state, mountPath: /var/lib/davit}
        - {name: runtime, mountPath: /run/davit}
      env:
        - {name: DAVIT_STATE_DIR, value: /var/lib/davit}
        - {name: DAVIT_RUNTIME_DIR, value: /run/davit}
  volumes:
    - name: config
      hostPath: {path: /etc/davit, type: Directory}
    - name: state
      hostPath: {path: /var/lib/davit, type: Directory}
    - name: runtime
      emptyDir: {medium: Memory}
