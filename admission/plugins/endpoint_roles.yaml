# Only OpenShift's fork gives these controllers the right, and without it no Service gets slices.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system:davit:restricted-endpointslices
rules:
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices/restricted]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: system:davit:restricted-endpointslices
roleRef:
  kind: ClusterRole
  name: system:davit:restricted-endpointslices
subjects:
- {kind: ServiceAccount, namespace: kube-system, name: endpointslice-controller}
- {kind: ServiceAccount, namespace: kube-system, name: endpointslicemirroring-controller}
