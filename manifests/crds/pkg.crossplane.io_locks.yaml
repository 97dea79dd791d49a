# Generated from crates/model/api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: locks.pkg.crossplane.io
spec:
  group: pkg.crossplane.io
  names:
    kind: Lock
    listKind: LockList
    plural: locks
    singular: lock
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: AGE
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: >-
          The Lock lists the installed packages and what each depends on. Crossplane
          keeps one, named `lock`.
        properties:
          apiVersion:
            description: The group and version of this object's kind.
            type: string
          kind:
            description: This object's kind.
            type: string
          metadata:
            type: object
          packages:
            description: One entry for each active revision.
            items:
              description: An installed package.
              properties:
                apiVersion:
                  description: The group and version of the package's kind.
                  type: string
                dependencies:
                  description: The packages that it needs.
                  items:
                    description: A package that another needs.
                    properties:
                      apiVersion:
                        description: The group and version of the package's kind.
                        type: string
                      constraints:
                        description: The versions that fit, such as `>=v1.2.0`, or a digest.
                        type: string
                      includedAPIs:
                        description: The APIs that are needed of a provider. If unset, all.
                        items:
                          description: Selects APIs by globs. A field that is left out matches all.
                          properties:
                            apiVersions:
                              description: The versions without their group, such as `v1` or `*beta*`.
                              items:
                                type: string
                              type: array
                            group:
                              description: >-
                                The group, such as `*.s3.example.org`. A leading `*.` also matches the bare
                                group.
                              type: string
                            resources:
                              description: The plural names, such as `bucket*`.
                              items:
                                type: string
                              type: array
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                      kind:
                        description: The package's kind.
                        type: string
                      package:
                        description: Its image, without a tag or a digest.
                        type: string
                      type:
                        description: |-
                          The package's kind, in entries that have no `apiVersion` and `kind`.

                          - `Configuration`: A package of XRDs and Compositions.
                          - `Provider`: A package of managed resource kinds and their controller.
                          - `Function`: A package that pipelines call.
                        enum:
                        - Configuration
                        - Provider
                        - Function
                        type: string
                    required:
                    - package
                    - constraints
                    type: object
                  type: array
                kind:
                  description: The package's kind.
                  type: string
                name:
                  description: The name of its active revision.
                  type: string
                source:
                  description: Its image, without a tag or a digest.
                  type: string
                type:
                  description: |-
                    The package's kind, in entries that have no `apiVersion` and `kind`.

                    - `Configuration`: A package of XRDs and Compositions.
                    - `Provider`: A package of managed resource kinds and their controller.
                    - `Function`: A package that pipelines call.
                  enum:
                  - Configuration
                  - Provider
                  - Function
                  type: string
                version:
                  description: Its tag or digest.
                  type: string
              required:
              - name
              - source
              - version
              - dependencies
              type: object
            type: array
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
        type: object
    served: true
    storage: true
    subresources:
      status: {}
