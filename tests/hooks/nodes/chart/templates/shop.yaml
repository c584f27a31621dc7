apiVersion: v1
kind: Service
metadata:
  name: shop
  annotations: {service.beta.openshift.io/serving-cert-secret-name: shop-tls}
spec:
  type: LoadBalancer
  selector: {app: shop}
  ports: [{port: 443}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: shop}
spec:
  serviceName: shop
  replicas: {{ .Values.replicas }}
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec:
      initContainers: [{name: prepare, image: "{{ .Values.image }}"}]
      containers:
      - name: shop
        image: "{{ .Values.image }}"
        volumeMounts: [{name: data, mountPath: /data}, {name: tls, mountPath: /tls}]
      volumes: [{name: tls, secret: {secretName: shop-tls}}]
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
{{- if .Capabilities.APIVersions.Has "route.openshift.io/v1" }}
---
apiVersion: route.openshift.io/v1
kind: Route
metadata: {name: shop}
spec:
  to: {kind: Service, name: shop}
  tls: {termination: reencrypt}
{{- end }}
