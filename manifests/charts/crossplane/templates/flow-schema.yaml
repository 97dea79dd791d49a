{{- /*
Kubernetes gives the priority level leader-election only to its own components and to kube-system. The
renewals of our Leases would wait in the same queues as the writes of the leader that depends on them.
Values that are reused from an earlier chart lack the section.
*/}}
{{- if dig "enabled" true (.Values.flowSchema | default dict) }}
{{- $accounts := list (include "crossplane.serviceAccount" .) }}
{{- if .Values.rbacManager.deploy }}
{{- $accounts = append $accounts "rbac-manager" }}
{{- end }}
{{- include "crossplane.head" (dict "root" . "api" "flowcontrol.apiserver.k8s.io/v1" "kind" "FlowSchema" "cluster" true "suffix" "-leader-election") }}
spec:
  priorityLevelConfiguration: {name: leader-election}
  matchingPrecedence: 200
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        {{- range $accounts }}
        - kind: ServiceAccount
          serviceAccount: {namespace: {{ quote $.Release.Namespace }}, name: {{ quote . }}}
        {{- end }}
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          namespaces: [{{ quote .Release.Namespace }}]
          verbs: [get, list, watch, create, update, patch]
{{- end }}
