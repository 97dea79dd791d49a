# A Domain is outside namespaces, as this provider's resources are.
apiVersion: apiextensions.crossplane.io/v2
kind: CompositeResourceDefinition
metadata:
  name: domains.platform.example.org
spec:
  scope: Cluster
  group: platform.example.org
  names:
    kind: Domain
    plural: domains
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
              required: [host]
              properties:
                host:
                  type: string
