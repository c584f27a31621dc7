apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system:davit:developer-kinds-view
  labels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}
rules:
- apiGroups: [image.openshift.io]
  resources: [imagestreams, imagestreams/status]
  verbs: [get, list, watch]
- apiGroups: [build.openshift.io]
  resources: [buildconfigs]
  verbs: [get, list, watch]
- apiGroups: [apps.openshift.io]
  resources: [deploymentconfigs, deploymentconfigs/scale, deploymentconfigs/status]
  verbs: [get, list, watch]
- apiGroups: [template.openshift.io]
  resources: [templates]
  verbs: [get, list, watch]
---
# The rules for imagestreams/layers let a project's admin hand out system:image-puller.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system:davit:developer-kinds-edit
  labels: {rbac.authorization.k8s.io/aggregate-to-edit: "true"}
rules:
- apiGroups: [image.openshift.io]
  resources: [imagestreams]
  verbs: [create, update, patch, delete, deletecollection]
- apiGroups: [image.openshift.io, ""]
  resources: [imagestreams/layers]
  verbs: [get, update]
- apiGroups: [build.openshift.io]
  resources: [buildconfigs]
  verbs: [create, update, patch, delete, deletecollection]
- apiGroups: [apps.openshift.io]
  resources: [deploymentconfigs, deploymentconfigs/scale]
  verbs: [create, update, patch, delete, deletecollection]
- apiGroups: [template.openshift.io]
  resources: [templates]
  verbs: [create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "system:image-puller"}
rules:
- apiGroups: [image.openshift.io, ""]
  resources: [imagestreams/layers]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: cluster-monitoring-view}
rules:
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get]
- apiGroups: [monitoring.coreos.com]
  resources: [prometheuses/api]
  resourceNames: [k8s]
  verbs: [get, create, update]
---
# OpenShift's admin, edit and view have no rule for these kinds. A user needs this role for them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: monitoring-edit}
rules:
- apiGroups: [monitoring.coreos.com]
  resources: [servicemonitors, podmonitors, prometheusrules]
  verbs: ["*"]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system:davit:cluster-config-reader
  labels: {rbac.authorization.k8s.io/aggregate-to-cluster-reader: "true"}
rules:
- apiGroups: [config.openshift.io, console.openshift.io]
  resources: ["*"]
  verbs: [get, list, watch]
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: openshift-user-critical}
value: 1000000000
