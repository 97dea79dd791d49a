# What a team runs on any release. A test edits `spec.value`, which reaches only the resource `canary`.
apiVersion: apiextensions.crossplane.io/v1
kind: CompositeResourceDefinition
metadata: {name: xdatabases.estate.example.org}
spec:
  group: estate.example.org
  names: {kind: XDatabase, plural: xdatabases}
  claimNames: {kind: Database, plural: databases}
  versions:
    - name: v1
      served: true
      referenceable: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, properties: {value: {type: string}}}
---
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: piped}
spec:
  compositeTypeRef: {apiVersion: estate.example.org/v1, kind: XDatabase}
  writeConnectionSecretsToNamespace: crossplane-system
  mode: Pipeline
  pipeline:
    - step: render
      functionRef: {name: function-patch-and-transform}
      input:
        apiVersion: pt.fn.crossplane.io/v1beta1
        kind: Resources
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
metadata: {namespace: default, name: orders}
spec:
  value: first
  compositionRef: {name: piped}
  writeConnectionSecretToRef: {name: orders}
---
apiVersion: nop.crossplane.io/v1alpha1
kind: NopResource
metadata: {name: precious}
spec: {forProvider: {}}
---
apiVersion: apiextensions.crossplane.io/v1beta1
kind: Usage
metadata: {name: precious}
spec:
  of: {apiVersion: nop.crossplane.io/v1alpha1, kind: NopResource, resourceRef: {name: precious}}
  reason: It is precious
