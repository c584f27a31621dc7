# More rules for the role basic-user, by APIService. In OpenShift 4 these come with the server of
# their API, and nobody has them before that.
v1.user.openshift.io:
- apiGroups: [user.openshift.io]
  resources: [users]
  resourceNames: ["~"]
  verbs: [get]
v1.project.openshift.io:
- apiGroups: [project.openshift.io]
  resources: [projectrequests]
  verbs: [list]
- apiGroups: [project.openshift.io]
  resources: [projects]
  verbs: [list, watch]
