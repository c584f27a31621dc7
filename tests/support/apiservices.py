"""The paths and names in the handover of APIServices to the authentication operator."""
from harness import crd

APISERVICES = "/apis/apiregistration.k8s.io/v1/apiservices"
OPERATOR = "/apis/operator.openshift.io/v1/authentications"
RECORD = "/api/v1/namespaces/kube-system/configmaps/davit-apiservices"
MANAGED = "authentication.operator.openshift.io/managed"
OAUTH, USER, APPS = "v1.oauth.openshift.io", "v1.user.openshift.io", "v1.apps.openshift.io"
OPERATOR_CRD = crd("authentications.operator.openshift.io", "Authentication", scope="Cluster")
