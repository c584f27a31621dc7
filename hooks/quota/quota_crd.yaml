# The webhook checks the spec, and can say more than a schema. `oc create` sends nulls.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterresourcequotas.quota.openshift.io
spec:
  group: quota.openshift.io
  scope: Cluster
  names:
    plural: clusterresourcequotas
    kind: ClusterResourceQuota
    shortNames: [clusterquota]
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        type: object
        required: [spec]
        properties:
          spec:
            type: object
            required: [selector, quota]
            properties:
              selector:
                type: object
                properties:
                  labels: &open
                    type: object
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  annotations: *open
              quota:
                type: object
                properties:
                  hard: *open
                  scopeSelector: *open
                  scopes: {type: array, items: {type: string}}
          status: *open
