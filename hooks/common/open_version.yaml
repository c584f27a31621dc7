# The version of a CRD that lists none. It stores whatever it is given.
name: v1
served: true
storage: true
subresources: {status: {}}
schema:
  openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
