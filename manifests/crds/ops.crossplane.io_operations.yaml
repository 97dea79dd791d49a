# Generated from crates/model/api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: operations.ops.crossplane.io
spec:
  group: ops.crossplane.io
  names:
    categories:
    - crossplane
    kind: Operation
    listKind: OperationList
    plural: operations
    shortNames:
    - ops
    singular: operation
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=='Synced')].status
      name: SYNCED
      type: string
    - jsonPath: .status.conditions[?(@.type=='Succeeded')].status
      name: SUCCEEDED
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: AGE
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: An Operation runs a pipeline of functions once, as a Job runs a pod.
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
            description: What to run.
            properties:
              mode:
                default: Pipeline
                description: |-
                  How the operation runs.

                  - `Pipeline`: Run the functions in `pipeline`.
                enum:
                - Pipeline
                type: string
              pipeline:
                description: The functions to run, in order.
                items:
                  description: One call of a function.
                  properties:
                    credentials:
                      description: Secrets to send to the function.
                      items:
                        description: Secret data for a function.
                        properties:
                          name:
                            description: The name under which the function finds the data.
                            type: string
                          secretRef:
                            description: The Secret to read. All of its keys are sent.
                            properties:
                              name:
                                description: The Secret's name.
                                type: string
                              namespace:
                                description: The Secret's namespace.
                                type: string
                            required:
                            - name
                            - namespace
                            type: object
                          source:
                            description: |-
                              Where the data comes from.

                              - `None`: Send nothing.
                              - `Secret`: Read the Secret in `secretRef`.
                            enum:
                            - None
                            - Secret
                            type: string
                        required:
                        - name
                        - source
                        type: object
                      type: array
                      x-kubernetes-list-map-keys:
                      - name
                      x-kubernetes-list-type: map
                    function:
                      description: >-
                        The package to install and call, as `REGISTRY/REPOSITORY@sha256:DIGEST`. This
                        is an alpha field, which needs `--enable-pipeline-oci-references`.
                      type: string
                    functionRef:
                      description: The installed Function to call.
                      properties:
                        name:
                          description: The object's name.
                          type: string
                      required:
                      - name
                      type: object
                    input:
                      description: Settings for the function, as an object with an `apiVersion` and a `kind`.
                      type: object
                      x-kubernetes-embedded-resource: true
                      x-kubernetes-preserve-unknown-fields: true
                    requirements:
                      description: What to fetch for the function before it is first called.
                      properties:
                        requiredResources:
                          description: Objects to fetch.
                          items:
                            description: Selects objects by name, by labels or, with neither, all of a kind.
                            properties:
                              apiVersion:
                                description: The objects' group and version.
                                type: string
                              kind:
                                description: The objects' kind.
                                type: string
                              matchLabels:
                                additionalProperties:
                                  type: string
                                description: The labels that the objects must have.
                                type: object
                              name:
                                description: The name of the one object to fetch.
                                type: string
                              namespace:
                                description: >-
                                  Where to look. Leave it unset for a cluster-scoped kind, or to search all
                                  namespaces.
                                type: string
                              requirementName:
                                description: The name under which the function finds the objects.
                                type: string
                            required:
                            - requirementName
                            - apiVersion
                            - kind
                            type: object
                            x-kubernetes-validations:
                            - message: set name or matchLabels, not both
                              rule: "!(has(self.name) && has(self.matchLabels))"
                          type: array
                          x-kubernetes-list-map-keys:
                          - requirementName
                          x-kubernetes-list-type: map
                        requiredSchemas:
                          description: OpenAPI schemas to fetch.
                          items:
                            description: Selects the schema of a kind.
                            properties:
                              apiVersion:
                                description: The kind's group and version.
                                type: string
                              kind:
                                description: The kind.
                                type: string
                              requirementName:
                                description: The name under which the function finds the schema.
                                type: string
                            required:
                            - requirementName
                            - apiVersion
                            - kind
                            type: object
                          type: array
                          x-kubernetes-list-map-keys:
                          - requirementName
                          x-kubernetes-list-type: map
                      type: object
                    step:
                      description: A name for the step, unique in the pipeline.
                      type: string
                  required:
                  - step
                  type: object
                  x-kubernetes-validations:
                  - message: set either function or functionRef
                    rule: has(self.function) != has(self.functionRef)
                maxItems: 99
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - step
                x-kubernetes-list-type: map
              retryLimit:
                description: After how many failures to give up. If unset, 5.
                format: int64
                type: integer
            required:
            - mode
            - pipeline
            type: object
          status:
            description: How far the operation has come.
            properties:
              appliedResourceRefs:
                description: The objects that the operation has applied.
                items:
                  description: An object that an operation has applied.
                  properties:
                    apiVersion:
                      description: The object's group and version.
                      type: string
                    kind:
                      description: The object's kind.
                      type: string
                    name:
                      description: The object's name.
                      type: string
                    namespace:
                      description: The object's namespace, if it has one.
                      type: string
                  required:
                  - apiVersion
                  - kind
                  - name
                  type: object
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
              failures:
                description: How many attempts have failed.
                format: int64
                type: integer
              pipeline:
                description: What each step reported.
                items:
                  description: What one step reported.
                  properties:
                    output:
                      description: The output of its function.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    step:
                      description: The step's name.
                      type: string
                  required:
                  - step
                  type: object
                type: array
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
