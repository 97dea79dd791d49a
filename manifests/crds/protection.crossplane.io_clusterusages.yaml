# Generated from crates/model/api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterusages.protection.crossplane.io
spec:
  group: protection.crossplane.io
  names:
    categories:
    - crossplane
    kind: ClusterUsage
    listKind: ClusterUsageList
    plural: clusterusages
    singular: clusterusage
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.annotations.crossplane\.io/usage-details
      name: DETAILS
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].status
      name: READY
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: AGE
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: >-
          A ClusterUsage blocks the deletion of a cluster-scoped object, while another
          uses it or for a stated reason.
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
            description: What is protected, and why.
            properties:
              by:
                description: The object that uses it. The usage is deleted with it.
                properties:
                  apiVersion:
                    description: The object's group and version.
                    type: string
                  kind:
                    description: The object's kind.
                    type: string
                  resourceRef:
                    description: Names the object.
                    properties:
                      name:
                        description: The object's name.
                        type: string
                    required:
                    - name
                    type: object
                  resourceSelector:
                    description: Finds the object, once. The first match is saved in `resourceRef`.
                    properties:
                      matchControllerRef:
                        description: >-
                          Whether the object must have the same controller as the usage, such as one
                          composite resource.
                        type: boolean
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: The labels that the object must have.
                        type: object
                    type: object
                type: object
                x-kubernetes-validations:
                - message: set resourceRef or resourceSelector
                  rule: has(self.resourceRef) || has(self.resourceSelector)
              of:
                description: The object to protect.
                properties:
                  apiVersion:
                    description: The object's group and version.
                    type: string
                  kind:
                    description: The object's kind.
                    type: string
                  resourceRef:
                    description: Names the object.
                    properties:
                      name:
                        description: The object's name.
                        type: string
                    required:
                    - name
                    type: object
                  resourceSelector:
                    description: Finds the object, once. The first match is saved in `resourceRef`.
                    properties:
                      matchControllerRef:
                        description: >-
                          Whether the object must have the same controller as the usage, such as one
                          composite resource.
                        type: boolean
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: The labels that the object must have.
                        type: object
                    type: object
                type: object
                x-kubernetes-validations:
                - message: set resourceRef or resourceSelector
                  rule: has(self.resourceRef) || has(self.resourceSelector)
              reason:
                description: Why the object is protected. Whoever tries to delete it sees this.
                type: string
              replayDeletion:
                description: Whether a deletion that was refused is carried out once the usage is gone.
                type: boolean
            required:
            - of
            type: object
            x-kubernetes-validations:
            - message: set by or reason
              rule: has(self.by) || has(self.reason)
          status:
            description: What Crossplane last observed.
            properties:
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
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
