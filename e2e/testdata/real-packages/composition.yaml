# Three functions make a resource each, and the fourth says when those are ready.
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata:
  name: shop
spec:
  compositeTypeRef: {apiVersion: real.example.org/v1, kind: Shop}
  mode: Pipeline
  pipeline:
    - step: patch
      functionRef: {name: function-patch-and-transform}
      input:
        apiVersion: pt.fn.crossplane.io/v1beta1
        kind: Resources
        resources:
          - name: patched
            base:
              apiVersion: nop.crossplane.io/v1alpha1
              kind: NopResource
              spec:
                forProvider:
                  conditionAfter: [{time: 0s, conditionType: Ready, conditionStatus: "True"}]
            patches:
              - type: FromCompositeFieldPath
                fromFieldPath: spec.goods
                toFieldPath: spec.forProvider.fields.made
                transforms: [{type: string, string: {type: Format, fmt: patched for %s}}]

    - step: template
      functionRef: {name: function-go-templating}
      input:
        apiVersion: gotemplating.fn.crossplane.io/v1beta1
        kind: GoTemplate
        source: Inline
        inline:
          template: |
            apiVersion: nop.crossplane.io/v1alpha1
            kind: NopResource
            metadata:
              annotations:
                {{ setResourceNameAnnotation "templated" }}
            spec:
              forProvider:
                conditionAfter: [{time: 0s, conditionType: Ready, conditionStatus: "True"}]
                fields:
                  made: templated for {{ .observed.composite.resource.spec.goods }}

    - step: script
      functionRef: {name: function-python}
      input:
        apiVersion: python.fn.crossplane.io/v1beta1
        kind: Script
        script: |
          def compose(req, rsp):
              goods = req.observed.composite.resource["spec"]["goods"]
              ready = {"time": "0s", "conditionType": "Ready", "conditionStatus": "True"}
              rsp.desired.resources["scripted"].resource.update({
                  "apiVersion": "nop.crossplane.io/v1alpha1",
                  "kind": "NopResource",
                  "spec": {"forProvider": {"conditionAfter": [ready], "fields": {"made": f"scripted for {goods}"}}},
              })

    - step: ready
      functionRef: {name: function-auto-ready}
