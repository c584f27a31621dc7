# The SCCs that OpenShift ships. A switch that is left out is false, and a list is empty.
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  name: restricted
  annotations:
    kubernetes.io/description: No access to the host. The user and the label are the namespace's.
allowPrivilegeEscalation: true
userNamespaceLevel: AllowHostLevel
runAsUser: {type: MustRunAsRange}
seLinuxContext: {type: MustRunAs}
fsGroup: {type: MustRunAs}
supplementalGroups: {type: RunAsAny}
requiredDropCapabilities: [KILL, MKNOD, SETUID, SETGID]
volumes: [configMap, csi, downwardAPI, emptyDir, ephemeral, image, persistentVolumeClaim, projected,
  secret]
---
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  name: restricted-v2
  annotations:
    kubernetes.io/description: Like restricted, with no capabilities, no escalation, and seccomp.
allowPrivilegeEscalation: false
userNamespaceLevel: AllowHostLevel
runAsUser: {type: MustRunAsRange}
seLinuxContext: {type: MustRunAs}
fsGroup: {type: MustRunAs}
supplementalGroups: {type: RunAsAny}
allowedCapabilities: [NET_BIND_SERVICE]
requiredDropCapabilities: [ALL]
seccompProfiles: [runtime/default]
volumes: [configMap, csi, downwardAPI, emptyDir, ephemeral, image, persistentVolumeClaim, projected,
  secret]
---
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  name: restricted-v3
  annotations:
    kubernetes.io/description: Like restricted-v2, in a user namespace.
allowPrivilegeEscalation: false
userNamespaceLevel: RequirePodLevel
runAsUser: {type: MustRunAsRange, uidRangeMin: 1000, uidRangeMax: 65534}
seLinuxContext: {type: MustRunAs}
fsGroup: {type: MustRunAs, ranges: [{min: 1000, max: 65534}]}
supplementalGroups: {type: MustRunAs, ranges: [{min: 1000, max: 65534}]}
allowedCapabilities: [NET_BIND_SERVICE]
requiredDropCapabilities: [ALL]
seccompProfiles: [runtime/default]
volumes: [configMap, csi, downwardAPI, emptyDir, ephemeral, image, persistentVolumeClaim, projected,
  secret]
---
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  name: nested-container
  annotations:
    kubernetes.io/description: For running a container engine, in a user namespace.
allowPrivilegeEscalation: true
userNamespaceLevel: RequirePodLevel
runAsUser: {type: MustRunAsRange, uidRangeMin: 0, uidRangeMax: 65534}
seLinuxContext: {type: MustRunAs, seLinuxOptions: {type: container_engine_t}}
fsGroup: {type: MustRunAs, ranges: [{min: 0, max: 65534}]}
supplementalGroups: {type: MustRunAs, ranges: [{min: 0, max: 65534}]}
allowedCapabilities: [SETUID, SETGID]
seccompProfiles: ["*"]
volumes: [configMap, csi, downwardAPI, emptyDir, ephemeral, image, persistentVolumeClaim, projected,
  secret]
---
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  name: nonroot
  annotations:
    kubernetes.io/description: Like restricted, as any user but root.
allowPrivilegeEscalation: true
userNamespaceLevel: AllowHostLevel
runAsUser: {type: MustRunAsNonRoot}
seLinuxContext: {type: MustRunAs}
fsGroup: {type: RunAsAny}
supplementalGroups: {type: RunAsAny}
requiredDropCapabilities: [KILL, MKNOD, SETUID, SETGID]
volumes: [configMap, csi, downwardAPI, emptyDir, ephemeral, image, persistentVolumeClaim, projected,
  secret]
---
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  name: nonroot-v2
  annotations:
    kubernetes.io/description: Like restricted-v2, as any user but root.
allowPrivilegeEscalation: false
userNamespaceLevel: AllowHostLevel
runAsUser: {type: MustRunAsNonRoot}
seLinuxContext: {type: MustRunAs}
fsGroup: {type: RunAsAny}
supplementalGroups: {type: RunAsAny}
allowedCapabilities: [NET_BIND_SERVICE]
requiredDropCapabilities: [ALL]
seccompProfiles: [runtime/default]
volumes: [configMap, csi, downwardAPI, emptyDir, ephemeral, image, persistentVolumeClaim, projected,
  secret]
---
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  name: anyuid
  annotations:
    kubernetes.io/description: Like restricted, as any user, root included.
priority: 10
allowPrivilegeEscalation: true
userNamespaceLevel: AllowHostLevel
runAsUser: {type: RunAsAny}
seLinuxContext: {type: MustRunAs}
fsGroup: {type: RunAsAny}
supplementalGroups: {type: RunAsAny}
requiredDropCapabilities: [MKNOD]
volumes: [configMap, csi, downwardAPI, emptyDir, ephemeral, image, persistentVolumeClaim, projected,
  secret]
groups: ["system:cluster-admins"]
---
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  name: hostmount-anyuid
  annotations:
    kubernetes.io/description: Like anyuid, with the host's files. Grant it with care.
allowPrivilegeEscalation: true
allowHostDirVolumePlugin: true
userNamespaceLevel: AllowHostLevel
runAsUser: {type: RunAsAny}
seLinuxContext: {type: MustRunAs}
fsGroup: {type: RunAsAny}
supplementalGroups: {type: RunAsAny}
requiredDropCapabilities: [MKNOD]
volumes: [configMap, csi, downwardAPI, emptyDir, ephemeral, hostPath, image, nfs,
  persistentVolumeClaim, projected, secret]
users: ["system:serviceaccount:openshift-infra:pv-recycler-controller"]
---
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  name: hostmount-anyuid-v2
  annotations:
    kubernetes.io/description: Like hostmount-anyuid, with any SELinux label. Grant it with care.
allowPrivilegeEscalation: true
allowHostDirVolumePlugin: true
userNamespaceLevel: AllowHostLevel
runAsUser: {type: RunAsAny}
seLinuxContext: {type: RunAsAny}
fsGroup: {type: RunAsAny}
supplementalGroups: {type: RunAsAny}
requiredDropCapabilities: [MKNOD]
volumes: [configMap, csi, downwardAPI, emptyDir, ephemeral, hostPath, image, nfs,
  persistentVolumeClaim, projected, secret]
---
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  name: hostnetwork
  annotations:
    kubernetes.io/description: Like restricted, with the host's network.
allowPrivilegeEscalation: true
allowHostNetwork: true
allowHostPorts: true
userNamespaceLevel: AllowHostLevel
runAsUser: {type: MustRunAsRange}
seLinuxContext: {type: MustRunAs}
fsGroup: {type: MustRunAs}
supplementalGroups: {type: MustRunAs}
requiredDropCapabilities: [KILL, MKNOD, SETUID, SETGID]
volumes: [configMap, csi, downwardAPI, emptyDir, ephemeral, image, persistentVolumeClaim, projected,
  secret]
---
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  name: hostnetwork-v2
  annotations:
    kubernetes.io/description: Like restricted-v2, with the host's network.
allowPrivilegeEscalation: false
allowHostNetwork: true
allowHostPorts: true
userNamespaceLevel: AllowHostLevel
runAsUser: {type: MustRunAsRange}
seLinuxContext: {type: MustRunAs}
fsGroup: {type: MustRunAs}
supplementalGroups: {type: MustRunAs}
allowedCapabilities: [NET_BIND_SERVICE]
requiredDropCapabilities: [ALL]
seccompProfiles: [runtime/default]
volumes: [configMap, csi, downwardAPI, emptyDir, ephemeral, image, persistentVolumeClaim, projected,
  secret]
---
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  name: hostaccess
  annotations:
    kubernetes.io/description:
      Like restricted, with the host's namespaces and files. Grant it with care.
allowPrivilegeEscalation: true
allowHostDirVolumePlugin: true
allowHostNetwork: true
allowHostPorts: true
allowHostPID: true
allowHostIPC: true
userNamespaceLevel: AllowHostLevel
runAsUser: {type: MustRunAsRange}
seLinuxContext: {type: MustRunAs}
fsGroup: {type: MustRunAs}
supplementalGroups: {type: RunAsAny}
requiredDropCapabilities: [KILL, MKNOD, SETUID, SETGID]
volumes: [configMap, csi, downwardAPI, emptyDir, ephemeral, hostPath, image, persistentVolumeClaim,
  projected, secret]
---
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  name: privileged
  annotations:
    kubernetes.io/description: Allows everything. Grant it only to those who administer the cluster.
allowPrivilegedContainer: true
allowPrivilegeEscalation: true
allowHostDirVolumePlugin: true
allowHostNetwork: true
allowHostPorts: true
allowHostPID: true
allowHostIPC: true
userNamespaceLevel: AllowHostLevel
runAsUser: {type: RunAsAny}
seLinuxContext: {type: RunAsAny}
fsGroup: {type: RunAsAny}
supplementalGroups: {type: RunAsAny}
allowedCapabilities: ["*"]
seccompProfiles: ["*"]
allowedUnsafeSysctls: ["*"]
volumes: ["*"]
users: ["system:admin", "system:serviceaccount:openshift-infra:build-controller"]
groups: ["system:cluster-admins", "system:nodes", "system:masters"]
