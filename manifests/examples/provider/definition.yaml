# This provider's resources are outside namespaces, so a team asks for a Domain through a claim.
apiVersion: apiextensions.crossplane.io/v1
kind: CompositeResourceDefinition
metadata:
  name: xdomains.platform.example.org
spec:
  group: platform.example.org
  names:
    kind: XDomain
    plural: xdomains
  claimNames:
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
