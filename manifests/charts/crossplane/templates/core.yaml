{{- include "crossplane.checks" . }}
{{- $values := .Values }}
{{- $name := include "crossplane.name" . }}
{{- $external := include "crossplane.externalSecret" . }}
{{- $serverSecret := $external | default "crossplane-tls-server" }}

{{- $shared := dict
  "ENABLE_WEBHOOKS" (toString $values.webhooks.enabled)
  "TLS_CA_SECRET_NAME" "crossplane-root-ca"
  "TLS_SERVER_SECRET_NAME" $serverSecret
  "TLS_CLIENT_SECRET_NAME" "crossplane-tls-client" }}
{{- if $values.webhooks.enabled }}
{{- $_ := merge $shared (dict "WEBHOOK_SERVICE_NAME" (print $name "-webhooks") "WEBHOOK_SERVICE_PORT" "9443" "WEBHOOK_OWNER" $name "OWN_WEBHOOK_OWNER" (print $name "-webhooks")) }}
{{- end }}
{{- with include "crossplane.pluginSecret" . }}
{{- $_ := set $shared "ESS_TLS_SERVER_SECRET_NAME" . }}
{{- end }}
{{- if $external }}
{{- $_ := set $shared "EXTERNAL_SERVER_CERTIFICATE" "true" }}
{{- else if $values.webhooks.enabled }}
{{- with (include "crossplane.filesURL" . | fromYaml).host }}
{{- $_ := set $shared "WEBHOOK_HOSTS" . }}
{{- end }}
{{- with $values.certificates.authoritySecretName }}
{{- $_ := set $shared "WEBHOOK_CA_SECRET_NAME" . }}
{{- end }}
{{- end }}

{{- $init := dict "args" (list "core" "init") "env" (deepCopy $shared) "extraEnv" $values.extraEnvVarsCrossplaneInit }}
{{- range $flag, $items := dict "provider" $values.provider.packages "configuration" $values.configuration.packages "function" $values.function.packages "activation" $values.provider.defaultActivations }}
{{- range $items }}
{{- $_ := set $init "args" (append $init.args (printf "--%s=%s" $flag .)) }}
{{- end }}
{{- end }}

{{- $podLabels := dict }}
{{- if $values.webhooks.separateDeployment }}
{{- /* While a new pod waits in init, an old one stays behind the Service. See "crossplane.webhookSelector". */}}
{{- $_ := set $init.env "WEBHOOK_DEPLOYMENT" (print $name "-webhooks") }}
{{- else if $values.webhooks.enabled }}
{{- $_ := set $podLabels "crossplane.io/serves-webhooks" "true" }}
{{- end }}

{{- $env := merge (dict "LEADER_ELECTION" (toString $values.leaderElection) "POD_DEPLOYMENT" $name "TLS_SERVER_CERTS_DIR" "/tls/server" "TLS_CLIENT_CERTS_DIR" "/tls/client") $shared }}
{{- $args := concat (list "core" "start" (printf "--replicas=%d" (max 1 (int $values.replicas)))) ($values.args | default list) }}
{{- /* No flag may stand twice, so ours yields to the user's. Values that are reused from an earlier chart lack the section. */}}
{{- if not (regexMatch " --deletion-brake-threshold[= ]" (join " " $args)) }}
{{- $args = append $args (printf "--deletion-brake-threshold=%d" (int (dig "threshold" 3 ($values.deletionBrake | default dict)))) }}
{{- end }}

{{- $mounts := list
  (dict "name" "tls-server-certs" "mountPath" "/tls/server")
  (dict "name" "tls-client-certs" "mountPath" "/tls/client")
  (dict "name" "package-cache" "mountPath" "/cache/xpkg")
  (dict "name" "function-cache" "mountPath" "/cache/xfn") }}
{{- $volumes := list
  (dict "name" "tls-server-certs" "secret" (dict "secretName" $serverSecret))
  (dict "name" "tls-client-certs" "secret" (dict "secretName" "crossplane-tls-client")) }}
{{- range $volume, $cache := dict "package-cache" $values.packageCache "function-cache" $values.functionCache }}
{{- if $cache.pvc }}
{{- $volumes = append $volumes (dict "name" $volume "persistentVolumeClaim" (dict "claimName" $cache.pvc)) }}
{{- else if $cache.configMap }}
{{- $volumes = append $volumes (dict "name" $volume "configMap" (dict "name" $cache.configMap)) }}
{{- else }}
{{- $emptyDir := dict }}
{{- range $field, $value := pick $cache "medium" "sizeLimit" }}
{{- if $value }}{{ $_ := set $emptyDir $field $value }}{{ end }}
{{- end }}
{{- $volumes = append $volumes (dict "name" $volume "emptyDir" $emptyDir) }}
{{- end }}
{{- end }}
{{- with $values.registryCaBundleConfig }}
{{- if .name }}
{{- $key := required "registryCaBundleConfig.name needs registryCaBundleConfig.key" .key }}
{{- $_ := set $env "CA_BUNDLE_PATH" (print "/certs/" $key) }}
{{- $mounts = append $mounts (dict "name" "ca-certs" "mountPath" "/certs") }}
{{- $volumes = append $volumes (dict "name" "ca-certs" "configMap" (dict "name" .name "items" (list (dict "key" $key "path" $key)))) }}
{{- else if .key }}
{{- $_ := set $env "CA_BUNDLE_PATH" (print "/certs/" .key) }}
{{- end }}
{{- end }}
{{- $extra := tpl (toYaml (dict "mounts" $values.extraVolumeMountsCrossplane "volumes" $values.extraVolumesCrossplane "sidecars" $values.sidecarsCrossplane)) . | fromYaml }}
{{- with $extra.Error }}{{ fail (print "the extra volumes, mounts or sidecars are not YAML once their templates are filled in: " .) }}{{ end }}

{{- include "crossplane.workload" (dict
  "root" . "name" $name "account" (include "crossplane.serviceAccount" .)
  "own" $values "network" $values
  "listeners" (include "crossplane.listeners" (list . $values $values.webhooks.enabled) | fromYaml)
  "resources" $values.resourcesCrossplane
  "securityContext" $values.securityContextCrossplane
  "podSecurityContext" $values.podSecurityContextCrossplane
  "init" $init
  "main" (dict "args" $args "env" $env "extraEnv" $values.extraEnvVarsCrossplane)
  "podLabels" $podLabels
  "mounts" (concat $mounts ($extra.mounts | default list))
  "volumes" (concat $volumes ($extra.volumes | default list))
  "sidecars" $extra.sidecars) }}
