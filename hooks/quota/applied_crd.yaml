# Only davit writes these.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: appliedclusterresourcequotas.quota.openshift.io
spec:
  group: quota.openshift.io
  scope: Namespaced
  names:
    plural: appliedclusterresourcequotas
    kind: AppliedClusterResourceQuota
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
          status: {type: object, x-kubernetes-preserve-unknown-fields: true}
