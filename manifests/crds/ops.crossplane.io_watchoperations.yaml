# Generated from crates/model/api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: watchoperations.ops.crossplane.io
spec:
  group: ops.crossplane.io
  names:
    categories:
    - crossplane
    kind: WatchOperation
    listKind: WatchOperationList
    plural: watchoperations
    shortNames:
    - watchops
    singular: watchoperation
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.watch.kind
      name: KIND
      type: string
    - jsonPath: .status.watchingResources
      name: COUNT
      type: integer
    - jsonPath: .status.conditions[?(@.type=='Synced')].status
      name: SYNCED
      type: string
    - jsonPath: .status.conditions[?(@.type=='Watching')].status
      name: WATCHING
      type: string
    - jsonPath: .status.lastScheduleTime
      name: LAST SCHEDULE
      type: date
    - jsonPath: .status.lastSuccessfulTime
      name: LAST SUCCESS
      type: date
    - jsonPath: .metadata.creationTimestamp
      name: AGE
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A WatchOperation creates an Operation whenever a watched object changes.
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
            description: What to run, and on which changes.
            properties:
              concurrencyPolicy:
                default: Allow
                description: |-
                  What to do when a run is due while another is in progress.

                  - `Allow`: Run both.
                  - `Forbid`: Do not start the new one.
                  - `Replace`: Delete the one in progress, and start the new one.
                enum:
                - Allow
                - Forbid
                - Replace
                type: string
              failedHistoryLimit:
                default: 1
                description: How many Operations that failed are kept.
                format: int32
                type: integer
              operationTemplate:
                description: What each Operation is made from.
                properties:
                  metadata:
                    description: The Operation's labels and annotations.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: The object's annotations.
                        type: object
                      finalizers:
                        description: The object's finalizers.
                        items:
                          type: string
                        type: array
                      labels:
                        additionalProperties:
                          type: string
                        description: The object's labels.
                        type: object
                      name:
                        description: The object's name.
                        type: string
                      namespace:
                        description: The object's namespace.
                        type: string
                    type: object
                  spec:
                    description: What the Operation runs.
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
                required:
                - spec
                type: object
              successfulHistoryLimit:
                default: 3
                description: How many Operations that succeeded are kept.
                format: int32
                type: integer
              watch:
                description: The objects to watch.
                properties:
                  apiVersion:
                    description: The kind's group and version. It cannot be changed.
                    type: string
                    x-kubernetes-validations:
                    - message: this field cannot be changed
                      rule: self == oldSelf
                  kind:
                    description: The kind. It cannot be changed.
                    type: string
                    x-kubernetes-validations:
                    - message: this field cannot be changed
                      rule: self == oldSelf
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: The labels that the objects must have.
                    type: object
                  namespace:
                    description: Where to watch. If unset, in all namespaces.
                    type: string
                required:
                - apiVersion
                - kind
                type: object
            required:
            - watch
            - operationTemplate
            type: object
          status:
            description: What is watched, and what has been run.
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
              lastScheduleTime:
                description: When an Operation was last created.
                format: date-time
                type: string
              lastSuccessfulTime:
                description: When an Operation last succeeded.
                format: date-time
                type: string
              runningOperationRefs:
                description: The Operations that are in progress.
                items:
                  description: A reference to an object whose kind follows from the context.
                  properties:
                    name:
                      description: The object's name.
                      type: string
                  required:
                  - name
                  type: object
                type: array
              watchingResources:
                description: How many objects are watched.
                format: int64
                type: integer
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
