{{- range $name, $events := dict "migrate" "pre-install,pre-upgrade" "check" "test" }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  annotations: {helm.sh/hook: "{{ $events }}"}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: task, image: "{{ $.Values.image }}"}]
{{- end }}
