# For the CNI installer and the stock device plugin, which never call the API server.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "sluice.namespacedMetadata" (list . "operand") | nindent 2 }}
automountServiceAccountToken: false
{{- if eq .Values.operator.clusterType "openshift" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "sluice.namespacedMetadata" (list . "privileged") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:openshift:scc:privileged"}
subjects:
  {{- range list "agent" "operand" }}
  - {kind: ServiceAccount, namespace: {{ $.Release.Namespace | quote }}, name: {{ include "sluice.name" $ }}-{{ . }}}
  {{- end }}
{{- end }}
