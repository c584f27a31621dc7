# A roomy worker of OpenShift's. nodes.c adds what differs from one node to the next.
apiVersion: v1
kind: Node
metadata:
  labels:
    kubernetes.io/os: linux
    kubernetes.io/arch: amd64
    beta.kubernetes.io/os: linux
    beta.kubernetes.io/arch: amd64
    node-role.kubernetes.io/worker: ""
    node.openshift.io/os_id: rhcos
    topology.kubernetes.io/region: simulated
status:
  capacity: {cpu: "128", memory: 1Ti, ephemeral-storage: 4Ti, pods: "250"}
  daemonEndpoints:
    kubeletEndpoint: {Port: 10250}
  nodeInfo:
    operatingSystem: linux
    architecture: amd64
    osImage: simulated by davit
    containerRuntimeVersion: simulated://0
  conditions:
  - {type: MemoryPressure, status: "False", reason: KubeletHasSufficientMemory}
  - {type: DiskPressure, status: "False", reason: KubeletHasNoDiskPressure}
  - {type: PIDPressure, status: "False", reason: KubeletHasSufficientPID}
  - {type: Ready, status: "True", reason: KubeletReady, message: davit simulates this node}
