{{- /* These exist without a separate Deployment too: its pods need them while they drain, after it has been removed. */}}
{{- if .Values.webhooks.enabled }}
{{- $name := print (include "crossplane.name" .) "-webhooks" }}
{{- include "crossplane.account" (list . $name dict) }}

{{- include "crossplane.binding" (list . "ClusterRole" "-webhooks" $name) }}
{{- include "crossplane.clusterRole" (list . "-webhooks" dict) }}
rules:
  - apiGroups: [protection.crossplane.io, apiextensions.crossplane.io]
    resources: [usages, clusterusages, admissionrollouts]
    verbs: [list, watch]
  - apiGroups: [apiextensions.crossplane.io]
    resources: [compositeresourcedefinitions, managedresourcedefinitions, compositions]
    verbs: [get, list, watch]
  - apiGroups: [apiextensions.crossplane.io, pkg.crossplane.io]
    resources: [compositionrevisions, compositionrollouts, providers, providerrevisions, configurations, configurationrevisions]
    verbs: [get, list]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch, create, update]
  {{- /* OpenShift asks for this in the dry run of a CRD, since that has its XRD as a blocking owner. */}}
  - apiGroups: [apiextensions.crossplane.io]
    resources: [compositeresourcedefinitions/finalizers]
    verbs: [update]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [crossplane-no-usages]
    verbs: [get]

{{- /* The RBAC manager adds each kind to it. Unlike its other roles, this one is still there when the kind's CRD is collected. */}}
{{- $known := dict "root" . "api" "rbac.authorization.k8s.io/v1" "cluster" true "name" "crossplane:known-kinds" }}
{{- if .Values.rbacManager.deploy }}
{{- include "crossplane.head" (merge (dict "kind" "ClusterRole" "labels" (dict "rbac.crossplane.io/aggregate-to-crossplane" "true")) $known) }}
{{- end }}

{{- /* So that they can count the objects of a kind that is about to be left out or deleted. */}}
{{- if and .Values.rbacManager.deploy .Values.webhooks.separateDeployment }}
{{- include "crossplane.head" (dict "root" . "api" "rbac.authorization.k8s.io/v1" "kind" "ClusterRoleBinding" "cluster" true "suffix" "-webhooks-view") }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ include "crossplane.name" . }}-view}
subjects:
  - {kind: ServiceAccount, name: {{ $name | quote }}, namespace: {{ .Release.Namespace | quote }}}
{{- include "crossplane.head" (merge (dict "kind" "ClusterRoleBinding") $known) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $known.name | quote }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name | quote }}, namespace: {{ .Release.Namespace | quote }}}
{{- end }}

{{- include "crossplane.binding" (list . "Role" "-webhooks" $name) }}
{{- include "crossplane.head" (dict "root" . "api" "rbac.authorization.k8s.io/v1" "kind" "Role" "name" $name) }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]

{{- /* RBAC has no verb for a dry run, and cannot limit what is created. */}}
{{- $policy := dict "root" . "api" "admissionregistration.k8s.io/v1" "cluster" true "name" $name }}
{{- include "crossplane.head" (set $policy "kind" "ValidatingAdmissionPolicy") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [apiextensions.k8s.io], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [customresourcedefinitions]}
      - {apiGroups: [""], apiVersions: ["*"], operations: [CREATE], resources: [configmaps]}
  matchConditions:
    - name: by-the-webhooks
      expression: request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:{{ $name }}"
  validations:
    - message: Crossplane's webhooks may only make dry runs and record what they have reviewed
      reason: Forbidden
      expression: request.dryRun || (request.resource.resource == "configmaps" && request.name.matches("^(deletion-attempt|admission-report)-"))
{{- include "crossplane.head" (set $policy "kind" "ValidatingAdmissionPolicyBinding") }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
