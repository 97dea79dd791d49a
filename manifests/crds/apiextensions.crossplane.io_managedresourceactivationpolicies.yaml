# Generated from crates/model/api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: managedresourceactivationpolicies.apiextensions.crossplane.io
spec:
  group: apiextensions.crossplane.io
  names:
    categories:
    - crossplane
    kind: ManagedResourceActivationPolicy
    listKind: ManagedResourceActivationPolicyList
    plural: managedresourceactivationpolicies
    shortNames:
    - mrap
    singular: managedresourceactivationpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: AGE
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          A ManagedResourceActivationPolicy makes ManagedResourceDefinitions active, by
          name.
        properties:
          apiVersion:
            description: The group and version of this object's kind.
            type: string
          kind:
            description: This object's kind.
            type: string
          metadata:
            type: object
          spec:
            description: What to activate.
            properties:
              activate:
                description: Names of ManagedResourceDefinitions, or patterns such as `*.s3.example.org`.
                items:
                  type: string
                minItems: 1
                type: array
            required:
            - activate
            type: object
          status:
            description: What the policy has done.
            properties:
              activated:
                description: The names of the ManagedResourceDefinitions that it matches and that are active.
                items:
                  type: string
                type: array
              conditions:
                description: The object's state, one aspect in each entry.
                items:
                  description: One aspect of an object's state.
                  properties:
                    lastTransitionTime:
                      description: When the condition last changed.
                      format: date-time
                      type: string
                    message:
                      description: Why, in words for people.
                      type: string
                    observedGeneration:
                      description: >-
                        The `metadata.generation` that the condition describes. If the object's is
                        higher, the condition is out of date.
                      format: int64
                      type: integer
                    reason:
                      description: Why, as one CamelCase word for programs to match.
                      type: string
                    status:
                      description: "Whether it holds: `True`, `False` or `Unknown`."
                      type: string
                    type:
                      description: The aspect, such as `Ready`. An object has at most one condition of each type.
                      type: string
                  required:
                  - lastTransitionTime
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
