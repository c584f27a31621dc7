# RBAC cannot say "all but". So the core group is spelt out, without secrets, and without the
# subresources where `get` opens a connection: exec, attach, portforward and proxy.
#
# cluster-reader gathers these rules, and roles.c also copies them into it. With a controller
# manager, which rewrites it, it then gains custom resources; without one, it works.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system:davit:cluster-reader
  labels:
    rbac.authorization.k8s.io/aggregate-to-cluster-reader: "true"
rules:
- apiGroups: [""]
  resources: [componentstatuses, configmaps, endpoints, events, limitranges, namespaces,
    namespaces/status, nodes, nodes/metrics, nodes/stats, nodes/status, persistentvolumeclaims,
    persistentvolumeclaims/status, persistentvolumes, persistentvolumes/status, pods, pods/log,
    pods/status, podtemplates, replicationcontrollers, replicationcontrollers/scale,
    replicationcontrollers/status, resourcequotas, resourcequotas/status, serviceaccounts,
    services, services/status]
  verbs: [get, list, watch]
- apiGroups: [admissionregistration.k8s.io, apiextensions.k8s.io, apiregistration.k8s.io, apps,
    autoscaling, batch, certificates.k8s.io, coordination.k8s.io, discovery.k8s.io, events.k8s.io,
    flowcontrol.apiserver.k8s.io, metrics.k8s.io, networking.k8s.io, node.k8s.io, policy,
    quota.openshift.io, rbac.authorization.k8s.io, resource.k8s.io, scheduling.k8s.io,
    storage.k8s.io, storagemigration.k8s.io]
  resources: ["*"]
  verbs: [get, list, watch]
- nonResourceURLs: [/healthz, /healthz/*, /livez, /livez/*, /metrics, /readyz, /readyz/*]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cluster-reader
aggregationRule:
  clusterRoleSelectors:
  - matchLabels:
      rbac.authorization.k8s.io/aggregate-to-cluster-reader: "true"
  - matchLabels:
      rbac.authorization.k8s.io/aggregate-to-view: "true"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system:davit:applied-quota-reader
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
- apiGroups: [quota.openshift.io]
  resources: [appliedclusterresourcequotas]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sudoer
rules:
- apiGroups: [""]
  resources: [users]
  resourceNames: ["system:admin"]
  verbs: [impersonate]
- apiGroups: [""]
  resources: [groups]
  resourceNames: ["system:masters"]
  verbs: [impersonate]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: basic-user
rules:
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterroles]
  verbs: [get, list, watch]
- apiGroups: [storage.k8s.io]
  resources: [storageclasses]
  verbs: [get, list]
- apiGroups: [authorization.k8s.io]
  resources: [selfsubjectaccessreviews, selfsubjectrulesreviews]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: cluster-admins
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: cluster-admin
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:cluster-admins"}
- {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:admin"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: cluster-readers
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: cluster-reader
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:cluster-readers"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: basic-users
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: basic-user
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system:node-admin
rules:
- apiGroups: [""]
  resources: [nodes]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [nodes]
  verbs: [proxy]
- apiGroups: [""]
  resources: [nodes/log, nodes/metrics, nodes/proxy, nodes/spec, nodes/stats]
  verbs: ["*"]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system:node-reader
rules:
- apiGroups: [""]
  resources: [nodes]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [nodes/metrics, nodes/spec]
  verbs: [get]
- apiGroups: [""]
  resources: [nodes/stats]
  verbs: [create, get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system:openshift:public-info-viewer
rules:
- nonResourceURLs: [/.well-known, /.well-known/*]
  verbs: [get]
---
# OpenShift's certificates for calling kubelets have these names.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: system:node-admin
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:node-admin
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:master"}
- {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:kube-apiserver"}
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:node-admins"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: system:openshift:public-info-viewer
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:openshift:public-info-viewer
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:unauthenticated"}
