{{- define "sluice.name" -}}
{{ .Values.operator.fullnameOverride | default .Values.operator.nameOverride | default "sluice" | trunc 48 | trimSuffix "-" }}
{{- end }}

{{- define "sluice.image" -}}
{{ .Values.images.sluice | default (printf "localhost/sluice:%s" .Chart.AppVersion) | quote }}
{{- end }}

{{/* Takes a component. The operator knows its own pods by the name label, and never removes them. */}}
{{- define "sluice.labels" -}}
app.kubernetes.io/name: sluice
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* Takes the root and a component. */}}
{{- define "sluice.metadata" -}}
name: {{ include "sluice.name" (first .) }}-{{ last . }}
labels:
  {{- include "sluice.labels" (last .) | nindent 2 }}
{{- end }}

{{- define "sluice.namespacedMetadata" -}}
namespace: {{ (first .).Release.Namespace | quote }}
{{ include "sluice.metadata" . }}
{{- end }}

{{- define "sluice.pullSecrets" -}}
{{- $secrets := list }}
{{- range .Values.imagePullSecrets }}
{{- $secrets = append $secrets (kindIs "string" . | ternary (dict "name" .) .) }}
{{- end -}}
imagePullSecrets: {{ toJson $secrets }}
{{- end }}

{{/* What every DaemonSet's pods have: they must run on a node whatever state it is in. */}}
{{- define "sluice.nodePod" -}}
hostNetwork: true
priorityClassName: system-node-critical
tolerations:
  - operator: Exists
{{ include "sluice.pullSecrets" . }}
{{- end }}

{{/* Takes names and values. */}}
{{- define "sluice.env" -}}
- name: NAMESPACE
  valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
{{- range $name, $value := . }}
- name: {{ $name | quote }}
  value: {{ $value | toString | quote }}
{{- end }}
{{- end }}

{{/* Takes httpGet's fields but the path. A busy node is no reason for a restart, so these are patient. */}}
{{- define "sluice.probes" -}}
livenessProbe:
  httpGet: {{ merge (dict "path" "/healthz") . | toJson }}
  periodSeconds: 30
  timeoutSeconds: 20
  failureThreshold: 10
readinessProbe:
  httpGet: {{ merge (dict "path" "/readyz") . | toJson }}
  periodSeconds: 10
  timeoutSeconds: 10
  failureThreshold: 6
{{- end }}

{{/* Takes the root, the role's kind and a component. */}}
{{- define "sluice.binding" -}}
{{- $root := index . 0 }}{{ $kind := index . 1 }}{{ $component := index . 2 -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- if eq $kind "Role" }}
  namespace: {{ $root.Release.Namespace | quote }}
  {{- end }}
  {{- include "sluice.metadata" (list $root $component) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ include "sluice.name" $root }}-{{ $component }}}
subjects:
  - {kind: ServiceAccount, namespace: {{ $root.Release.Namespace | quote }}, name: {{ include "sluice.name" $root }}-{{ $component }}}
{{- end }}

{{/* Takes the root, a policy's name and its action. */}}
{{- define "sluice.policyBinding" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "sluice.metadata" (initial .) | nindent 2 }}
spec:
  policyName: {{ include "sluice.name" (first .) }}-{{ index . 1 }}
  validationActions: [{{ last . }}]
{{- end }}
