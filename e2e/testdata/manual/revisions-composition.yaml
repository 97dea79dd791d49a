apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: site}
spec:
  compositeTypeRef: {apiVersion: platform.example.org/v1, kind: Site}
  mode: Resources
  resources:
    - name: page
      base: {apiVersion: v1, kind: ConfigMap}
      patches:
        - fromFieldPath: metadata.name
        - fromFieldPath: spec.title
          toFieldPath: data.index
          transforms:
            - {type: string, string: {type: Format, fmt: "<h1>%s</h1>"}}
      readinessChecks:
        - type: None
