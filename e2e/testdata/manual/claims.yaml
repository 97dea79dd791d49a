apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: apiextensions.crossplane.io/v1
kind: CompositeResourceDefinition
metadata: {name: xdatabases.example.org}
spec:
  group: example.org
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
            spec:
              type: object
              properties:
                size: {type: string}
---
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: database}
spec:
  compositeTypeRef: {apiVersion: example.org/v1, kind: XDatabase}
  mode: Resources
  writeConnectionSecretsToNamespace: crossplane-system
  resources:
    - name: instance
      base: {apiVersion: v1, kind: ConfigMap}
      patches:
        - {fromFieldPath: spec.claimRef.namespace, toFieldPath: metadata.namespace}
        - {fromFieldPath: spec.size, toFieldPath: data.size}
      connectionDetails:
        - {name: port, value: "5432"}
      readinessChecks:
        - type: None
