# Only the types and the defaults. The guard ValidateRoute has the rules, because kube-apiserver
# would compile them at every start.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: routes.route.openshift.io
spec:
  group: route.openshift.io
  scope: Namespaced
  names:
    plural: routes
    kind: Route
    categories: [all]
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    additionalPrinterColumns:
    - {name: Host/Port, type: string, jsonPath: .spec.host}
    - {name: Path, type: string, jsonPath: .spec.path}
    - {name: Services, type: string, jsonPath: .spec.to.name}
    - {name: Port, type: string, jsonPath: .spec.port.targetPort}
    - {name: Termination, type: string, jsonPath: .spec.tls.termination}
    - {name: Wildcard, type: string, jsonPath: .spec.wildcardPolicy}
    - name: Admitted
      type: string
      priority: 1
      jsonPath: '.status.ingress[0].conditions[?(@.type=="Admitted")].status'
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              host: &text {type: string}
              subdomain: *text
              path: *text
              wildcardPolicy: {type: string, default: None}
              to:
                type: object
                properties: &backend
                  kind: {type: string, default: Service}
                  name: *text
                  weight: {type: integer, format: int32, default: 100}
              alternateBackends:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name, kind]
                items: {type: object, required: [name], properties: *backend}
              port:
                type: object
                properties:
                  targetPort: {x-kubernetes-int-or-string: true}
              tls:
                type: object
                properties:
                  termination: *text
                  insecureEdgeTerminationPolicy: *text
                  certificate: *text
                  key: *text
                  caCertificate: *text
                  destinationCACertificate: *text
                  externalCertificate:
                    type: object
                    x-kubernetes-map-type: atomic
                    properties: {name: *text}
              httpHeaders:
                type: object
                properties:
                  actions:
                    type: object
                    properties:
                      request: &headers
                        type: array
                        x-kubernetes-list-type: map
                        x-kubernetes-list-map-keys: [name]
                        items:
                          type: object
                          required: [name]
                          properties:
                            name: *text
                            action:
                              type: object
                              properties:
                                type: *text
                                set: {type: object, properties: {value: *text}}
                      response: *headers
          status:
            type: object
            properties:
              ingress:
                type: array
                items:
                  type: object
                  properties:
                    host: *text
                    routerName: *text
                    routerCanonicalHostname: *text
                    wildcardPolicy: *text
                    conditions:
                      type: array
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys: [type]
                      items:
                        type: object
                        required: [type, status]
                        properties:
                          type: *text
                          status: *text
                          reason: *text
                          message: *text
                          lastTransitionTime: {type: string, format: date-time}
