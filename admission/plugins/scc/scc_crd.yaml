# schema.c has a row for each of these fields.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: securitycontextconstraints.security.openshift.io
spec:
  group: security.openshift.io
  scope: Cluster
  names:
    plural: securitycontextconstraints
    kind: SecurityContextConstraints
    shortNames: [scc]
  versions:
  - name: v1
    served: true
    storage: true
    additionalPrinterColumns:
    - {name: Priv, type: string, jsonPath: .allowPrivilegedContainer}
    - {name: Caps, type: string, jsonPath: .allowedCapabilities}
    - {name: SELinux, type: string, jsonPath: .seLinuxContext.type}
    - {name: RunAsUser, type: string, jsonPath: .runAsUser.type}
    - {name: FSGroup, type: string, jsonPath: .fsGroup.type}
    - {name: SupGroup, type: string, jsonPath: .supplementalGroups.type}
    - {name: Priority, type: string, jsonPath: .priority}
    - {name: ReadOnlyRootFS, type: string, jsonPath: .readOnlyRootFilesystem}
    - {name: Volumes, type: string, jsonPath: .volumes}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          priority: {type: integer, nullable: true}
          allowPrivilegedContainer: &switch {type: boolean, nullable: true}
          allowHostDirVolumePlugin: *switch
          allowHostNetwork: *switch
          allowHostPorts: *switch
          allowHostPID: *switch
          allowHostIPC: *switch
          readOnlyRootFilesystem: *switch
          allowPrivilegeEscalation: *switch
          defaultAllowPrivilegeEscalation: *switch
          userNamespaceLevel:
            type: string
            default: AllowHostLevel
            enum: [AllowHostLevel, RequirePodLevel]
          allowedCapabilities: &texts {type: array, nullable: true, items: {type: string}}
          defaultAddCapabilities: *texts
          requiredDropCapabilities: *texts
          volumes: *texts
          allowedFlexVolumes:
            type: array
            nullable: true
            items:
              type: object
              properties:
                driver: {type: string}
          seccompProfiles: *texts
          allowedUnsafeSysctls: *texts
          forbiddenSysctls: *texts
          users: *texts
          groups: *texts
          runAsUser:
            type: object
            nullable: true
            properties:
              type: {type: string}
              uid: {type: integer}
              uidRangeMin: {type: integer}
              uidRangeMax: {type: integer}
          seLinuxContext:
            type: object
            nullable: true
            properties:
              type: {type: string}
              seLinuxOptions:
                type: object
                properties:
                  user: {type: string}
                  role: {type: string}
                  type: {type: string}
                  level: {type: string}
          fsGroup: &groups
            type: object
            nullable: true
            properties:
              type: {type: string}
              ranges:
                type: array
                items:
                  type: object
                  properties:
                    min: {type: integer}
                    max: {type: integer}
          supplementalGroups: *groups
