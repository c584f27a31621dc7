apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: imagestreams.image.openshift.io
  labels: {davit-only-stored: "true"}
spec:
  group: image.openshift.io
  scope: Namespaced
  names: {plural: imagestreams, kind: ImageStream, shortNames: [is], categories: [all]}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: buildconfigs.build.openshift.io
  labels: {davit-only-stored: "true"}
spec:
  group: build.openshift.io
  scope: Namespaced
  names: {plural: buildconfigs, kind: BuildConfig, shortNames: [bc], categories: [all]}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: deploymentconfigs.apps.openshift.io
  labels: {davit-only-stored: "true"}
spec:
  group: apps.openshift.io
  scope: Namespaced
  names: {plural: deploymentconfigs, kind: DeploymentConfig, shortNames: [dc], categories: [all]}
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
      scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas}
    schema:
      openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: templates.template.openshift.io
  labels: {davit-only-stored: "true"}
spec:
  group: template.openshift.io
  scope: Namespaced
  names: {plural: templates, kind: Template}
