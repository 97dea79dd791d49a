apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata:
  name: domain
spec:
  compositeTypeRef:
    apiVersion: platform.example.org/v1
    kind: XDomain
  mode: Pipeline
  pipeline:
    - step: compose
      functionRef:
        name: function-patch-and-transform
      input:
        apiVersion: pt.fn.crossplane.io/v1beta1
        kind: Resources
        resources:
          - name: zone
            base:
              apiVersion: nop.crossplane.io/v1alpha1
              kind: NopResource
              spec:
                forProvider:
                  conditionAfter: &ready
                    - {time: 0s, conditionType: Ready, conditionStatus: "True"}
            patches:
              - type: FromCompositeFieldPath
                fromFieldPath: spec.host
                toFieldPath: spec.forProvider.fields.host
          - name: certificate
            base:
              apiVersion: nop.crossplane.io/v1alpha1
              kind: NopResource
              metadata:
                annotations:
                  crossplane.io/depends-on: zone
              spec:
                forProvider:
                  conditionAfter: *ready
