apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: clusterversions.config.openshift.io}
spec:
  group: config.openshift.io
  scope: Cluster
  names: {plural: clusterversions, kind: ClusterVersion}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
    additionalPrinterColumns:
    - {name: Version, type: string, jsonPath: .status.desired.version}
    - {name: Available, type: string, jsonPath: '.status.conditions[?(@.type=="Available")].status'}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: infrastructures.config.openshift.io}
spec:
  group: config.openshift.io
  scope: Cluster
  names: {plural: infrastructures, kind: Infrastructure}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: ingresses.config.openshift.io}
spec:
  group: config.openshift.io
  scope: Cluster
  names: {plural: ingresses, kind: Ingress}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: proxies.config.openshift.io}
spec:
  group: config.openshift.io
  scope: Cluster
  names: {plural: proxies, kind: Proxy}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: apiservers.config.openshift.io}
spec:
  group: config.openshift.io
  scope: Cluster
  names: {plural: apiservers, kind: APIServer}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: networks.config.openshift.io}
spec:
  group: config.openshift.io
  scope: Cluster
  names: {plural: networks, kind: Network}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: dnses.config.openshift.io}
spec:
  group: config.openshift.io
  scope: Cluster
  names: {plural: dnses, kind: DNS}
