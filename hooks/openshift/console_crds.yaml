apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: consoleplugins.console.openshift.io
  labels: {davit-only-stored: "true"}
spec:
  group: console.openshift.io
  scope: Cluster
  names: {plural: consoleplugins, kind: ConsolePlugin}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: consolelinks.console.openshift.io
  labels: {davit-only-stored: "true"}
spec:
  group: console.openshift.io
  scope: Cluster
  names: {plural: consolelinks, kind: ConsoleLink}
