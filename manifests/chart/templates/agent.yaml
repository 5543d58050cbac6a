{{- $values := .Values.agent }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "sluice.namespacedMetadata" (list . "agent") | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "sluice.labels" "agent" | nindent 6 }}
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 10%}
  template:
    metadata:
      labels:
        {{- include "sluice.labels" "agent" | nindent 8 }}
    spec:
      serviceAccountName: {{ include "sluice.name" . }}-agent
      nodeSelector:
        sriovnetwork.openshift.io/agent: Enabled
      hostPID: true
      {{- include "sluice.nodePod" . | nindent 6 }}
      containers:
        - name: agent
          image: {{ include "sluice.image" . }}
          imagePullPolicy: IfNotPresent
          command: [/usr/bin/sluice-agent]
          args:
            - --host-root=/host
            - {{ printf "--kubelet-dir=%s" $values.kubeletDir | quote }}
            - --metrics-bind-address={{ .Values.monitoring.enabled | ternary "[$(NODE_IP)]" "127.0.0.1" }}:{{ $values.metricsPort }}
            - --health-probe-bind-address=127.0.0.1:{{ $values.probePort }}
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: NODE_IP
              valueFrom: {fieldRef: {fieldPath: status.hostIP}}
            {{- $env := dict "RESOURCE_PREFIX" .Values.operator.resourcePrefix "USE_EXTERNAL_DRAINER" (.Values.operator.externalDrainer.enabled | default false) }}
            {{- $shared := pick .Values.operator.extraEnv "DEV_MODE" "RESOURCE_PREFIX" "USE_EXTERNAL_DRAINER" }}
            {{- include "sluice.env" (mergeOverwrite $env $shared $values.extraEnv) | nindent 12 }}
          {{- if .Values.monitoring.enabled }}
          ports:
            - {name: metrics, containerPort: {{ $values.metricsPort }}}
          {{- end }}
          {{- include "sluice.probes" (dict "host" "127.0.0.1" "port" $values.probePort) | nindent 10 }}
          resources: {{ toJson $values.resources }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            privileged: true
            runAsUser: 0
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: host, mountPath: /host, mountPropagation: HostToContainer}
      volumes:
        - name: host
          hostPath: {path: /, type: Directory}
