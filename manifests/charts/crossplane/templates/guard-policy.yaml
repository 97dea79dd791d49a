{{- include "crossplane.checks" . }}
{{- if and .Values.webhooks.enabled .Values.webhooks.guardPolicy }}
{{- $name := print (include "crossplane.name" .) "-webhooks-guard" }}
{{- $policy := dict "root" . "api" "admissionregistration.k8s.io/v1" "cluster" true "name" $name }}
{{- include "crossplane.head" (set $policy "kind" "ValidatingAdmissionPolicy") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [admissionregistration.k8s.io], apiVersions: ["*"], operations: [DELETE], resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]}
  matchConditions:
    {{- /* The items of a collection are deleted by requests that have no name, which resourceNames would let pass. */}}
    - name: ours
      expression: oldObject.metadata.name in ["crossplane", "crossplane-no-usages", "crossplane-packages", "crossplane-guards", "crossplane-owners", "crossplane-rollback-guard"]
  validations:
    {{- /* An uninstall leaves them to the garbage collector, and on a rollback upstream's init deletes one. */}}
    - message: Crossplane's webhook configurations, but for the rollback guard, go with an uninstall. To delete one now, first delete the ValidatingAdmissionPolicyBinding {{ $name }}
      reason: Forbidden
      expression: >-
        request.userInfo.username in [
          "system:serviceaccount:kube-system:generic-garbage-collector",
          "system:kube-controller-manager",
          "system:serviceaccount:{{ .Release.Namespace }}:{{ include "crossplane.serviceAccount" . }}"]
{{- include "crossplane.head" (set $policy "kind" "ValidatingAdmissionPolicyBinding") }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
