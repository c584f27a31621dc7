# davit fills in `users`, as pairs of a name and a uid.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    # Not by name, which the request to delete a whole collection lacks.
    resourceRules:
    - apiGroups: [admissionregistration.k8s.io]
      apiVersions: ["*"]
      operations: [CREATE, UPDATE, DELETE]
      resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
      scope: "*"
  variables:
  - name: users
  - name: user
    expression: >-
      [request.userInfo.username, has(request.userInfo.uid) ? request.userInfo.uid : '']
  - name: name
    expression: "(oldObject == null ? object : oldObject).metadata.name"
  validations:
  - expression: >-
      variables.name != '00-davit-guards-probe' &&
      (variables.name != '00-davit-guards' || variables.user in variables.users)
    reason: Forbidden
    message: >-
      only davit may change its registration; its page on guards says how to remove it
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
spec:
  policyName: 00-davit-guards
  validationActions: [Deny]
