# What only v2 can run.
apiVersion: apiextensions.crossplane.io/v2
kind: CompositeResourceDefinition
metadata: {name: sites.estate.example.org}
spec:
  group: estate.example.org
  scope: Namespaced
  names: {kind: Site, plural: sites}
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
metadata: {name: site}
spec:
  compositeTypeRef: {apiVersion: estate.example.org/v1, kind: Site}
  mode: Pipeline
  pipeline:
    - step: render
      functionRef: {name: function-patch-and-transform}
      input:
        apiVersion: pt.fn.crossplane.io/v1beta1
        kind: Resources
        resources:
          - name: settings
            base: {apiVersion: v1, kind: ConfigMap, data: {theme: dark}}
            readinessChecks: [{type: None}]
          - name: canary
            base: {apiVersion: v1, kind: ConfigMap}
            patches: [{type: FromCompositeFieldPath, fromFieldPath: spec.value, toFieldPath: data.value}]
            readinessChecks: [{type: None}]
---
apiVersion: estate.example.org/v1
kind: Site
metadata: {namespace: default, name: shop}
spec: {value: first}
