# `davit node add` writes this file anew, so keep your own settings in /etc/default/kubelet.
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication:
  anonymous: {enabled: false}
  webhook: {enabled: true}
  x509: {clientCAFile: /etc/kubernetes/node/ca.crt}
authorization: {mode: Webhook}
clusterDomain: cluster.local
rotateCertificates: true
serverTLSBootstrap: true
