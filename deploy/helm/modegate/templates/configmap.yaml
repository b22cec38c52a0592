apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "modegate.labels" . | nindent 4 }}
data:
  modegate.yaml: |
    {{- ternary (.Files.Get "sample-policy.yaml") (toYaml .Values.policy) (empty .Values.policy) | trim | nindent 4 }}
