{{- /* Roles for people. The RBAC manager's roles for each XRD are gathered into them. */}}
{{- if .Values.rbacManager.deploy }}
{{- $name := include "crossplane.name" . }}
{{- include "crossplane.gatheringRole" (list . ":allowed-provider-permissions" "allowed-provider-permissions") }}

{{- include "crossplane.head" (dict "root" . "api" "rbac.authorization.k8s.io/v1" "kind" "ClusterRoleBinding" "cluster" true "suffix" "-admin") }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-admin}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "{{ $name }}:masters"}

{{- $read := "[get, list, watch]" }}
{{- $all := `["*"]` }}
{{- range $level := list "admin" "edit" "view" "browse" }}
{{- include "crossplane.gatheringRole" (list $ (print "-" $level) $level) }}
{{- if not $.Values.rbacManager.skipAggregatedClusterRoles }}
{{- $writes := has $level (list "admin" "edit") }}
{{- include "crossplane.clusterRole" (list $ (print ":aggregate-to-" $level) (dict (print "rbac.crossplane.io/aggregate-to-" $level) "true")) }}
rules:
  - {apiGroups: ["", events.k8s.io], resources: [events], verbs: {{ $read }}}
  {{- if eq $level "browse" }}
  - {apiGroups: [apiextensions.crossplane.io], resources: ["*"], verbs: {{ $read }}}
  {{- else }}
  - {apiGroups: {{ include "crossplane.apiGroups" $ }}, resources: ["*"], verbs: {{ ternary $all $read $writes }}}
  - {apiGroups: [""], resources: [namespaces], verbs: {{ eq $level "admin" | ternary $all $read }}}
  {{- end }}
  {{- if $writes }}
  - {apiGroups: [""], resources: [secrets], verbs: {{ $all }}}
  {{- end }}
  {{- if eq $level "admin" }}
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: {{ $read }}}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles, roles], verbs: {{ $read }}}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterrolebindings, rolebindings], verbs: {{ $all }}}
  {{- end }}
{{- end }}
{{- end }}
{{- end }}
