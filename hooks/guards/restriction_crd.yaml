apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rolebindingrestrictions.authorization.openshift.io
spec:
  group: authorization.openshift.io
  scope: Namespaced
  names:
    plural: rolebindingrestrictions
    kind: RoleBindingRestriction
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            nullable: true
            properties:
              userrestriction:
                type: object
                nullable: true
                properties:
                  users: &texts {type: array, nullable: true, items: {type: string}}
                  groups: *texts
                  labels: &selectors
                    type: array
                    nullable: true
                    items:
                      type: object
                      nullable: true
                      properties:
                        matchExpressions:
                          type: array
                          nullable: true
                          items:
                            type: object
                            nullable: true
                            properties:
                              key: {type: string}
                              operator: {type: string}
                              values: *texts
                        matchLabels: {type: object, additionalProperties: {type: string}}
              grouprestriction:
                type: object
                nullable: true
                properties:
                  groups: *texts
                  labels: *selectors
              serviceaccountrestriction:
                type: object
                nullable: true
                properties:
                  serviceaccounts:
                    type: array
                    nullable: true
                    items:
                      type: object
                      nullable: true
                      properties:
                        name: {type: string}
                        namespace: {type: string}
                  namespaces: *texts
