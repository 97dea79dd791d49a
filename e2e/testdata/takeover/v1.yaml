# What only v1.20 can run.
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: native}
spec:
  compositeTypeRef: {apiVersion: estate.example.org/v1, kind: XDatabase}
  writeConnectionSecretsToNamespace: crossplane-system
  resources:
    - name: instance
      base:
        apiVersion: nop.crossplane.io/v1alpha1
        kind: NopResource
        spec:
          forProvider:
            conditionAfter: [{time: 0s, conditionType: Ready, conditionStatus: "True"}]
            connectionDetails: [{name: endpoint, value: db.example.org}]
            fields: {engine: postgres, tier: silver}
          writeConnectionSecretToRef: {namespace: crossplane-system}
      patches:
        - type: FromCompositeFieldPath
          fromFieldPath: metadata.name
          toFieldPath: spec.writeConnectionSecretToRef.name
          transforms: [{type: string, string: {type: Format, fmt: "%s-instance"}}]
      connectionDetails: [{name: endpoint, type: FromConnectionSecretKey, fromConnectionSecretKey: endpoint}]
    - name: canary
      base:
        apiVersion: nop.crossplane.io/v1alpha1
        kind: NopResource
        spec:
          forProvider:
            conditionAfter: [{time: 0s, conditionType: Ready, conditionStatus: "True"}]
      patches:
        - {type: FromCompositeFieldPath, fromFieldPath: spec.value, toFieldPath: spec.forProvider.fields.value}
---
apiVersion: estate.example.org/v1
kind: Database
metadata: {namespace: default, name: billing}
spec:
  value: first
  compositionRef: {name: native}
  writeConnectionSecretToRef: {name: billing}
