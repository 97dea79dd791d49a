{{- include "crossplane.checks" . }}
{{- /*
The API server reads the Lease from a cache, so a write sent just after a hand-over can still get
through. This backs up the deadline in the client, and does not replace it.
*/}}
{{- if .Values.fencing.serverSide }}
{{- $namespace := .Release.Namespace }}
{{- $policy := dict "root" . "api" "admissionregistration.k8s.io/v1" "cluster" true "suffix" "-fence" }}
{{- include "crossplane.head" (set $policy "kind" "ValidatingAdmissionPolicy") }}
spec:
  failurePolicy: Fail
  paramKind: {apiVersion: coordination.k8s.io/v1, kind: Lease}
  matchConstraints:
    resourceRules:
      - {apiGroups: ["*"], apiVersions: ["*"], operations: [CREATE, UPDATE, DELETE], resources: ["*/*"]}
    excludeResourceRules:
      - {apiGroups: [coordination.k8s.io], apiVersions: ["*"], operations: ["*"], resources: [leases], resourceNames: [crossplane-leader-election-core]}
      {{- /* What init writes, besides the core CRDs, the Secrets, the packages, and the empty patches that migrate a stored version. */}}
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
        resourceNames: [crossplane, crossplane-no-usages, crossplane-packages, crossplane-guards, crossplane-owners, crossplane-rollback-guard]
      - apiGroups: [pkg.crossplane.io, apiextensions.crossplane.io, secrets.crossplane.io]
        apiVersions: ["*"]
        operations: [CREATE]
        resources: [locks, deploymentruntimeconfigs, managedresourceactivationpolicies, storeconfigs]
        resourceNames: [lock, default]
  matchConditions:
    - name: by-core
      expression: request.userInfo.username == "system:serviceaccount:{{ $namespace }}:{{ include "crossplane.serviceAccount" . }}"
    - name: not-a-dry-run
      expression: "!request.dryRun"
  variables:
    - name: name
      expression: 'has(request.name) ? request.name : ""'
    - name: at_home
      expression: has(request.namespace) && request.namespace == "{{ $namespace }}"
    - name: open_to_all
      expression: >-
        request.operation != "DELETE" && (
          request.resource.resource == "customresourcedefinitions"
            && variables.name.matches("^[a-z]+[.](apiextensions|ops|pkg|protection|secrets)[.]crossplane[.]io$")
          || request.resource.resource == "secrets" && variables.at_home
            && variables.name in ["crossplane-root-ca", "crossplane-tls-server", "crossplane-tls-client"{{ with include "crossplane.pluginSecret" . }}, {{ quote . }}{{ end }}]
          || request.resource.group == "pkg.crossplane.io" && !has(request.subResource)
            && request.resource.resource in ["providers", "configurations", "functions"]
            && object.spec["package"] in {{ concat list (.Values.provider.packages | default list) (.Values.configuration.packages | default list) (.Values.function.packages | default list) | default (list "-") | toJson }}
          || request.operation == "UPDATE" && request.resource.group in ["apiextensions.crossplane.io", "pkg.crossplane.io"]
            && request.resource.resource in ["compositionrevisions", "environmentconfigs", "functionrevisions", "functions", "usages"]
            && object == oldObject
          || request.resource.resource == "configmaps" && variables.at_home
            && request.operation == "CREATE" && variables.name.matches("^(deletion-attempt|admission-report)-"))
    - name: leads
      expression: >-
        has(request.userInfo.extra) && "authentication.kubernetes.io/pod-name" in request.userInfo.extra
        && params.spec.?holderIdentity.orValue("").startsWith(request.userInfo.extra["authentication.kubernetes.io/pod-name"][0] + "_")
  validations:
    - message: this pod does not hold Crossplane's Lease
      reason: Forbidden
      expression: variables.open_to_all || variables.leads
{{- include "crossplane.head" (set $policy "kind" "ValidatingAdmissionPolicyBinding") }}
spec:
  policyName: {{ include "crossplane.name" . }}-fence
  validationActions: [Deny]
  paramRef: {name: crossplane-leader-election-core, namespace: {{ quote $namespace }}, parameterNotFoundAction: Allow}

{{- /*
When the last policy that reads Leases goes, the API server stops watching them until it restarts, and
a later fence would judge by a holder of long ago (kubernetes/kubernetes#130887). This one matches
nothing, and outlives both the fence and an uninstall.
*/}}
{{- $anchor := dict "root" . "api" "admissionregistration.k8s.io/v1" "cluster" true "name" (printf "%s.%s.fence-anchor" .Release.Name $namespace) "annotations" (dict "helm.sh/resource-policy" "keep") }}
{{- include "crossplane.head" (set $anchor "kind" "ValidatingAdmissionPolicy") }}
spec:
  failurePolicy: Ignore
  paramKind: {apiVersion: coordination.k8s.io/v1, kind: Lease}
  matchConstraints:
    resourceRules:
      - {apiGroups: [nothing.crossplane.io], apiVersions: [v1], operations: [CREATE], resources: [nothing]}
  validations:
    - expression: "true"
{{- include "crossplane.head" (set $anchor "kind" "ValidatingAdmissionPolicyBinding") }}
spec:
  policyName: {{ $anchor.name }}
  validationActions: [Audit]
  paramRef: {name: crossplane-leader-election-core, namespace: {{ quote $namespace }}, parameterNotFoundAction: Allow}
{{- end }}
