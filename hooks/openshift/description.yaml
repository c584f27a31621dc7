# What an OpenShift on no platform says of itself. description.c fills in what the config decides.
apiVersion: config.openshift.io/v1
kind: ClusterVersion
metadata: {name: version}
spec: {}
status:
  observedGeneration: 1
  versionHash: ""
  availableUpdates: null
  desired: {image: ""}
  history:
  - {state: Completed, image: "", verified: false}
  conditions:
  - {type: Available, status: "True"}
  - {type: Progressing, status: "False"}
  - {type: Failing, status: "False"}
---
apiVersion: config.openshift.io/v1
kind: Infrastructure
metadata: {name: cluster}
spec:
  platformSpec: {type: None}
status:
  infrastructureName: davit
  platform: None
  platformStatus: {type: None}
  controlPlaneTopology: External
  infrastructureTopology: HighlyAvailable
---
apiVersion: config.openshift.io/v1
kind: Ingress
metadata: {name: cluster}
spec: {}
---
apiVersion: config.openshift.io/v1
kind: DNS
metadata: {name: cluster}
spec: {}
---
apiVersion: config.openshift.io/v1
kind: Network
metadata: {name: cluster}
spec: {networkType: OVNKubernetes}
---
apiVersion: config.openshift.io/v1
kind: APIServer
metadata: {name: cluster}
spec:
  audit: {profile: Default}
---
apiVersion: config.openshift.io/v1
kind: Proxy
metadata: {name: cluster}
spec:
  trustedCA: {name: ""}
