apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "modegate.labels" . | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "modegate.labels" . | nindent 4 }}
  ports:
    - { name: http, port: {{ .Values.service.port }}, targetPort: http }
