{{/*
The ports that a pod opens, by name. Takes (root, the values that hold its `readiness` and `metrics`,
whether it serves webhooks).
*/}}
{{- define "crossplane.listeners" }}
{{- $all := (first .).Values }}
{{- $own := index . 1 }}
readyz: {variable: HEALTH_PROBE, port: {{ $own.readiness.port | default 8081 | int }}, address: {{ $own.readiness.bindAddress | default "" | quote }}}
{{- if $all.metrics.serve }}
metrics: {variable: METRICS, port: {{ $own.metrics.port | default 8080 | int }}, address: {{ $own.metrics.bindAddress | default "" | quote }}}
{{- end }}
{{- if last . }}
webhooks: {variable: WEBHOOK, port: {{ $all.webhooks.port | default 9443 | int }}, address: {{ $all.webhooks.bindAddress | default "" | quote }}}
{{- end }}
{{- end }}

{{/*
A container's variables. Takes (ours, the user's). Ours come first, so that the user's can refer to
them, and yield to theirs, since no name may stand twice.
*/}}
{{- define "crossplane.env" }}
{{- $extra := dict }}
{{- range $name, $value := last . }}
{{- $_ := set $extra (replace "." "_" $name) $value }}
{{- end }}
{{- range $name, $field := dict "POD_NAME" "metadata.name" "POD_NAMESPACE" "metadata.namespace" "POD_SERVICE_ACCOUNT" "spec.serviceAccountName" "POD_ADDRESS" "status.podIP" }}
{{- if not (hasKey $extra $name) }}
- {name: {{ $name }}, valueFrom: {fieldRef: {fieldPath: {{ $field }}}}}
{{- end }}
{{- end }}
{{- range $name, $value := first . }}
{{- if not (hasKey $extra $name) }}
- {name: {{ $name }}, value: {{ quote $value }}}
{{- end }}
{{- end }}
{{- range $name, $value := $extra }}
- {name: {{ quote $name }}, value: {{ quote $value | default "\"\"" }}}
{{- end }}
{{- end }}

{{/*
A container's security context, without those of the chart's defaults that would contradict the user's
values or the cluster. Takes (root, the container's context, the pod's).
*/}}
{{- define "crossplane.securityContext" }}
{{- $own := index . 1 | default dict }}
{{- $pod := last . | default dict }}
{{- $yielding := dict }}
{{- /* OpenShift assigns the user and the profile. restricted-v2 refuses a user of ours, and anyuid any profile. */}}
{{- $isOpenShift := (first .).Capabilities.APIVersions.Has "security.openshift.io/v1" }}
{{- if $isOpenShift }}
{{- $yielding = dict "runAsUser" 65532 "runAsGroup" 65532 }}
{{- end }}
{{- if or $isOpenShift $pod.seccompProfile }}
{{- $_ := set $yielding "seccompProfile" (dict "type" "RuntimeDefault") }}
{{- end }}
{{- $own = include "crossplane.without" (list $own $yielding) | fromJson }}
{{- if eq (hasKey $own "runAsUser" | ternary $own.runAsUser $pod.runAsUser | toJson) "0" }}
{{- $own = include "crossplane.without" (list $own (dict "runAsNonRoot" true)) | fromJson }}
{{- $capabilities := include "crossplane.without" (list ($own.capabilities | default dict) (dict "drop" (list "ALL"))) | fromJson }}
{{- $own = empty $capabilities | ternary (omit $own "capabilities") (merge (dict "capabilities" $capabilities) (omit $own "capabilities")) }}
{{- else if eq (toJson $pod.runAsNonRoot) "false" }}
{{- $own = include "crossplane.without" (list $own (dict "runAsNonRoot" true)) | fromJson }}
{{- end }}
{{- toJson $own }}
{{- end }}

{{/* Takes (a dict, the entries to leave out of it where it has the same value). */}}
{{- define "crossplane.without" }}
{{- $left := first . }}
{{- range $key, $value := last . }}
{{- if eq (get $left $key | toJson) (toJson $value) }}{{ $left = omit $left $key }}{{ end }}
{{- end }}
{{- toJson $left }}
{{- end }}

{{/*
A Deployment and its PodDisruptionBudget. Takes a dict of:
  root, name, account
  own        the values that hold its replicas and its scheduling
  network    the values that hold its hostNetwork and dnsPolicy
  listeners  from "crossplane.listeners"
  resources, securityContext, podSecurityContext
  init, main each a dict of args, env and extraEnv; init may have mounts
  podLabels, mounts, volumes, sidecars (optional)
*/}}
{{- define "crossplane.workload" }}
{{- $values := .root.Values }}
{{- $selector := include "crossplane.selector" (list .root .name) | fromYaml }}
{{- $podLabels := include "crossplane.labels" (list .root (merge dict $selector (.podLabels | default dict))) | fromYaml }}
{{- $env := merge (dict "ENABLE_METRICS" (toString $values.metrics.serve) "LOCK_FILE" "/run/crossplane/lock") .main.env }}
{{- range .listeners }}
{{- $_ := set $env (print .variable "_PORT") (int .port) }}
{{- if .address }}
{{- $_ := set $env (print .variable "_BIND_ADDRESS") (eq .address "podIP" | ternary "$(POD_ADDRESS)" .address) }}
{{- end }}
{{- end }}
{{- $probe := dict "port" "readyz" }}
{{- if not (has .listeners.readyz.address (list "" "podIP" "0.0.0.0" "::")) }}
{{- $_ := set $probe "host" .listeners.readyz.address }}
{{- end }}
{{- $scrape := dict }}
{{- if $values.metrics.enabled }}
{{- $scrape = dict "prometheus.io/scrape" "true" "prometheus.io/path" "/metrics" "prometheus.io/port" (.listeners.metrics.port | int | toString) }}
{{- end }}

{{- include "crossplane.head" (dict "root" .root "api" "apps/v1" "kind" "Deployment" "name" .name "labels" $selector "annotations" $values.customAnnotations) }}
spec:
  replicas: {{ int .own.replicas }}
  {{- if regexMatch "^[0-9]" (toString .own.revisionHistoryLimit) }}
  revisionHistoryLimit: {{ int .own.revisionHistoryLimit }}
  {{- end }}
  selector:
    matchLabels: {{ toJson $selector }}
  strategy:
    type: {{ $values.deploymentStrategy }}
    {{- if eq $values.deploymentStrategy "RollingUpdate" }}
    {{- /* On the host's network, a new pod needs the ports that an old one holds. */}}
    {{- $surge := empty .network.hostNetwork | ternary 1 0 }}
    rollingUpdate: {{ $values.rollingUpdate | default (dict "maxSurge" $surge "maxUnavailable" (sub 1 $surge)) | toJson }}
    {{- end }}
  template:
    metadata:
      labels: {{- toYaml $podLabels | nindent 8 }}
      {{- with mergeOverwrite $scrape ($values.customAnnotations | default dict) }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ quote .account }}
      {{- /* Up to 20 s to give up the Lease, and then up to 24 s for webhook calls. */}}
      terminationGracePeriodSeconds: 45
      {{- $spread := list }}
      {{- range $values.defaultSpread | ternary (list "kubernetes.io/hostname" "topology.kubernetes.io/zone") list }}
      {{- $spread = append $spread (dict "topologyKey" . "maxSkew" 1 "whenUnsatisfiable" "ScheduleAnyway" "labelSelector" (dict "matchLabels" $selector) "matchLabelKeys" (list "pod-template-hash")) }}
      {{- end }}
      {{- range $field, $value := dict
        "hostNetwork" .network.hostNetwork
        "dnsPolicy" (.network.dnsPolicy | default (empty .network.hostNetwork | ternary "" "ClusterFirstWithHostNet"))
        "priorityClassName" $values.priorityClassName
        "runtimeClassName" $values.runtimeClassName
        "securityContext" .podSecurityContext
        "nodeSelector" .own.nodeSelector
        "tolerations" .own.tolerations
        "affinity" .own.affinity
        "topologySpreadConstraints" (.own.topologySpreadConstraints | default $spread) }}
      {{- if $value }}
      {{- dict $field $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- $security := include "crossplane.securityContext" (list .root .securityContext .podSecurityContext) | fromJson }}
      {{- $common := dict "image" (include "crossplane.image" .root) "imagePullPolicy" ($values.image.pullPolicy | default "IfNotPresent") "resources" (.resources | default dict) "securityContext" $security "terminationMessagePolicy" "FallbackToLogsOnError" }}
      initContainers:
        - name: crossplane-init
          {{- toYaml $common | nindent 10 }}
          args: {{ toStrings .init.args | toJson }}
          env: {{- include "crossplane.env" (list .init.env .init.extraEnv) | trim | nindent 12 }}
          {{- with .init.mounts }}
          volumeMounts: {{- toYaml . | nindent 12 }}
          {{- end }}
      containers:
        - name: crossplane
          {{- toYaml $common | nindent 10 }}
          args: {{ toStrings .main.args | toJson }}
          env: {{- include "crossplane.env" (list $env .main.extraEnv) | trim | nindent 12 }}
          ports:
            {{- range $name, $listener := .listeners }}
            - {name: {{ $name }}, containerPort: {{ int $listener.port }}}
            {{- end }}
          startupProbe:
            httpGet: {{ merge (dict "path" "/healthz") $probe | toJson }}
            periodSeconds: 1
            failureThreshold: 60
          readinessProbe:
            httpGet: {{ merge (dict "path" "/readyz") $probe | toJson }}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 2
          livenessProbe:
            httpGet: {{ merge (dict "path" "/healthz") $probe | toJson }}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 3
          volumeMounts: {{- append (.mounts | default list) (dict "name" "lease-lock" "mountPath" "/run/crossplane") | toYaml | nindent 12 }}
        {{- with .sidecars }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      volumes: {{- append (.volumes | default list) (dict "name" "lease-lock" "emptyDir" (dict "sizeLimit" "1Mi")) | toYaml | nindent 8 }}

{{- /* A pod that two budgets select cannot be evicted at all, so ours yields to the user's. */}}
{{- $needsBudget := and $values.podDisruptionBudget.enabled (gt (int .own.replicas) 1) }}
{{- range $extra := $values.extraObjects }}
{{- $object := include "crossplane.extraObject" (list $.root $extra) | fromYaml }}
{{- if eq (get $object "kind") "PodDisruptionBudget" }}
{{- $wanted := dig "spec" "selector" "matchLabels" dict $object }}
{{- if and $wanted (deepEqual (merge dict $wanted $podLabels) $podLabels) }}{{ $needsBudget = false }}{{ end }}
{{- end }}
{{- end }}
{{- if $needsBudget }}
{{- include "crossplane.head" (dict "root" .root "api" "policy/v1" "kind" "PodDisruptionBudget" "name" .name "labels" $selector) }}
spec:
  maxUnavailable: {{ toJson $values.podDisruptionBudget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{ toJson $selector }}
{{- end }}
{{- end }}

{{/* Takes (root, an item of extraObjects). */}}
{{- define "crossplane.extraObject" }}
{{- tpl (kindIs "string" (last .) | ternary (last .) (toYaml (last .))) (first .) }}
{{- end }}
