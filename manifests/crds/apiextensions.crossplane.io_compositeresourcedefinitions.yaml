# Generated from crates/api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: compositeresourcedefinitions.apiextensions.crossplane.io
spec:
  group: apiextensions.crossplane.io
  names:
    categories:
    - crossplane
    kind: CompositeResourceDefinition
    listKind: CompositeResourceDefinitionList
    plural: compositeresourcedefinitions
    shortNames:
    - xrd
    - xrds
    singular: compositeresourcedefinition
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=='Established')].status
      name: ESTABLISHED
      type: string
    - jsonPath: .status.conditions[?(@.type=='Offered')].status
      name: OFFERED
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: AGE
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: >-
          A CompositeResourceDefinition (XRD) adds a kind of composite resource to the
          cluster, and optionally a claim for it. Deleting it deletes every object of those
          kinds.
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
            description: The kind to define, and its defaults.
            properties:
              claimNames:
                description: >-
                  The names of a namespaced claim that stands for the composite resource. They
                  must differ from `names`, and cannot be changed.
                properties:
                  categories:
                    description: >-
                      categories is a list of grouped resources this custom resource belongs to (e.g.
                      'all').
                    items:
                      type: string
                    type: array
                  kind:
                    description: kind is the serialized kind of the resource.
                    type: string
                  listKind:
                    description: listKind is the serialized kind of the list for this resource.
                    type: string
                  plural:
                    description: plural is the plural name of the resource to serve.
                    type: string
                  shortNames:
                    description: >-
                      shortNames are short names for the resource, exposed in API discovery
                      documents, and used by clients to support invocations like `kubectl get <shortname>`.
                    items:
                      type: string
                    type: array
                  singular:
                    description: singular is the singular name of the resource.
                    type: string
                required:
                - kind
                - plural
                type: object
                x-kubernetes-validations:
                - message: this field cannot be changed
                  rule: self == oldSelf
                - message: plural must be in lower case
                  rule: self.plural == self.plural.lowerAscii()
                - message: singular must be in lower case
                  rule: "!has(self.singular) || self.singular == self.singular.lowerAscii()"
              connectionSecretKeys:
                description: >-
                  The keys that may appear in a composite resource's connection Secret. If empty,
                  all.
                items:
                  type: string
                type: array
              conversion:
                description: How the API server converts between the versions.
                properties:
                  strategy:
                    description: strategy specifies how custom resources are converted between versions.
                    type: string
                  webhook:
                    description: webhook describes how to call the conversion webhook.
                    properties:
                      clientConfig:
                        description: >-
                          clientConfig is the instructions for how to call the webhook if strategy is
                          `Webhook`.
                        properties:
                          caBundle:
                            description: >-
                              caBundle is a PEM encoded CA bundle which will be used to validate the
                              webhook's server certificate.
                            format: byte
                            type: string
                          service:
                            description: service is a reference to the service for this webhook.
                            properties:
                              name:
                                description: name is the name of the service.
                                type: string
                              namespace:
                                description: namespace is the namespace of the service.
                                type: string
                              path:
                                description: path is an optional URL path at which the webhook will be contacted.
                                type: string
                              port:
                                description: port is an optional service port at which the webhook will be contacted.
                                format: int32
                                type: integer
                            required:
                            - name
                            - namespace
                            type: object
                          url:
                            description: >-
                              url gives the location of the webhook, in standard URL form
                              (`scheme://host:port/path`).
                            type: string
                        type: object
                      conversionReviewVersions:
                        description: >-
                          conversionReviewVersions is an ordered list of preferred `ConversionReview`
                          versions the Webhook expects.
                        items:
                          type: string
                        type: array
                    required:
                    - conversionReviewVersions
                    type: object
                required:
                - strategy
                type: object
                x-kubernetes-validations:
                - message: webhook is required when strategy is Webhook
                  rule: self.strategy != 'Webhook' || has(self.webhook)
              defaultCompositeDeletePolicy:
                default: Background
                description: |-
                  The `compositeDeletePolicy` of a claim that sets none.

                  - `Background`: The claim goes at once, and the resources follow.
                  - `Foreground`: The claim stays until the composite resource and all that it composed are gone.
                enum:
                - Background
                - Foreground
                type: string
              defaultCompositionRef:
                description: The Composition for a composite resource that neither names nor selects one.
                properties:
                  name:
                    description: The object's name.
                    type: string
                required:
                - name
                type: object
              defaultCompositionRevisionSelector:
                description: >-
                  The revision selector for a composite resource that neither names nor selects a
                  revision.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                    items:
                      description: >-
                        A label selector requirement is a selector that contains values, a key, and an
                        operator that relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies to.
                          type: string
                        operator:
                          description: operator represents a key's relationship to a set of values.
                          type: string
                        values:
                          description: values is an array of string values.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: matchLabels is a map of {key,value} pairs.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              defaultCompositionUpdatePolicy:
                default: Automatic
                description: |-
                  The `compositionUpdatePolicy` of a composite resource that sets none.

                  - `Automatic`: Move to each new revision.
                  - `Manual`: Stay on the revision in `compositionRevisionRef`.
                enum:
                - Automatic
                - Manual
                type: string
              enforcedCompositionRef:
                description: >-
                  The Composition for every composite resource, whatever it asks for. It cannot
                  be changed.
                properties:
                  name:
                    description: The object's name.
                    type: string
                required:
                - name
                type: object
                x-kubernetes-validations:
                - message: this field cannot be changed
                  rule: self == oldSelf
              group:
                description: >-
                  The API group of the new kind. The XRD must be named `<names.plural>.<group>`.
                  It cannot be changed.
                type: string
                x-kubernetes-validations:
                - message: this field cannot be changed
                  rule: self == oldSelf
              metadata:
                description: Labels and annotations for the generated CustomResourceDefinitions.
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: Annotations to add.
                    type: object
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels to add.
                    type: object
                type: object
              names:
                description: The names of the composite resource. They cannot be changed.
                properties:
                  categories:
                    description: >-
                      categories is a list of grouped resources this custom resource belongs to (e.g.
                      'all').
                    items:
                      type: string
                    type: array
                  kind:
                    description: kind is the serialized kind of the resource.
                    type: string
                  listKind:
                    description: listKind is the serialized kind of the list for this resource.
                    type: string
                  plural:
                    description: plural is the plural name of the resource to serve.
                    type: string
                  shortNames:
                    description: >-
                      shortNames are short names for the resource, exposed in API discovery
                      documents, and used by clients to support invocations like `kubectl get <shortname>`.
                    items:
                      type: string
                    type: array
                  singular:
                    description: singular is the singular name of the resource.
                    type: string
                required:
                - kind
                - plural
                type: object
                x-kubernetes-validations:
                - message: this field cannot be changed
                  rule: self == oldSelf
                - message: plural must be in lower case
                  rule: self.plural == self.plural.lowerAscii()
                - message: singular must be in lower case
                  rule: "!has(self.singular) || self.singular == self.singular.lowerAscii()"
              scope:
                default: LegacyCluster
                description: |-
                  Where the composite resources live. It cannot be changed.

                  - `LegacyCluster`: Cluster-scoped, with claims and connection Secrets, as in Crossplane 1.
                  - `Namespaced`: In a namespace, composing resources in that namespace only.
                  - `Cluster`: Cluster-scoped, composing resources anywhere.
                enum:
                - LegacyCluster
                - Namespaced
                - Cluster
                type: string
                x-kubernetes-validations:
                - message: this field cannot be changed
                  rule: self == oldSelf
              versions:
                description: The versions of the kind. Exactly one must be referenceable.
                items:
                  description: One version of the kind.
                  properties:
                    additionalPrinterColumns:
                      description: Columns for `kubectl get`, shown before Crossplane's own.
                      items:
                        description: CustomResourceColumnDefinition specifies a column for server side printing.
                        properties:
                          description:
                            description: description is a human readable description of this column.
                            type: string
                          format:
                            description: format is an optional OpenAPI type definition for this column.
                            type: string
                          jsonPath:
                            description: >-
                              jsonPath is a simple JSON path (i.e. with array notation) which is evaluated
                              against each custom resource to produce the value for this column.
                            type: string
                          name:
                            description: name is a human readable name for the column.
                            type: string
                          priority:
                            description: >-
                              priority is an integer defining the relative importance of this column compared
                              to others.
                            format: int32
                            type: integer
                          type:
                            description: type is an OpenAPI type definition for this column.
                            type: string
                        required:
                        - jsonPath
                        - name
                        - type
                        type: object
                      type: array
                    deprecated:
                      description: Whether clients that use this version get a warning.
                      type: boolean
                    deprecationWarning:
                      description: The text of that warning.
                      maxLength: 256
                      type: string
                    name:
                      description: The version, such as `v1alpha1`.
                      type: string
                    referenceable:
                      description: Whether Compositions refer to this version. It is also the one that is stored.
                      type: boolean
                    schema:
                      description: The fields of this version. Crossplane adds its own to them.
                      properties:
                        openAPIV3Schema:
                          description: >-
                            An OpenAPI v3 schema, as in a CustomResourceDefinition, that describes `spec`
                            and `status`.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                    served:
                      description: Whether the API server offers this version.
                      type: boolean
                    subresources:
                      description: Subresources to serve besides `status`.
                      properties:
                        scale:
                          description: Lets `kubectl scale` and autoscalers set a number of replicas.
                          properties:
                            labelSelectorPath:
                              description: >-
                                labelSelectorPath defines the JSON path inside of a custom resource that
                                corresponds to Scale `status.selector`.
                              type: string
                            specReplicasPath:
                              description: >-
                                specReplicasPath defines the JSON path inside of a custom resource that
                                corresponds to Scale `spec.replicas`.
                              type: string
                            statusReplicasPath:
                              description: >-
                                statusReplicasPath defines the JSON path inside of a custom resource that
                                corresponds to Scale `status.replicas`.
                              type: string
                          required:
                          - specReplicasPath
                          - statusReplicasPath
                          type: object
                      type: object
                  required:
                  - name
                  - referenceable
                  - served
                  type: object
                type: array
            required:
            - group
            - names
            - versions
            type: object
            x-kubernetes-validations:
            - message: claimNames needs scope LegacyCluster
              rule: self.scope == 'LegacyCluster' || !has(self.claimNames)
            - message: connectionSecretKeys needs scope LegacyCluster
              rule: self.scope == 'LegacyCluster' || !has(self.connectionSecretKeys)
          status:
            description: Whether the defined kinds are being served and reconciled.
            properties:
              conditions:
                description: "`Established` covers the composite resource, and `Offered` the claim."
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
              controllers:
                description: The versions that are being reconciled.
                properties:
                  compositeResourceClaimType:
                    description: The kind of claim that is being reconciled.
                    properties:
                      apiVersion:
                        description: The group and version, such as `example.org/v1`.
                        type: string
                      kind:
                        description: The kind, such as `Database`.
                        type: string
                    required:
                    - apiVersion
                    - kind
                    type: object
                  compositeResourceType:
                    description: The kind of composite resource that is being reconciled.
                    properties:
                      apiVersion:
                        description: The group and version, such as `example.org/v1`.
                        type: string
                      kind:
                        description: The kind, such as `Database`.
                        type: string
                    required:
                    - apiVersion
                    - kind
                    type: object
                type: object
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=='Established')].status
      name: ESTABLISHED
      type: string
    - jsonPath: .status.conditions[?(@.type=='Offered')].status
      name: OFFERED
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: AGE
      type: date
    name: v2
    schema:
      openAPIV3Schema:
        description: >-
          A CompositeResourceDefinition (XRD) adds a kind of composite resource to the
          cluster. Deleting it deletes every object of that kind.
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
            description: The kind to define, and its defaults.
            properties:
              claimNames:
                description: >-
                  The claim's names, shown for an XRD that was written as v1. They cannot be set
                  in v2.
                properties:
                  categories:
                    description: >-
                      categories is a list of grouped resources this custom resource belongs to (e.g.
                      'all').
                    items:
                      type: string
                    type: array
                  kind:
                    description: kind is the serialized kind of the resource.
                    type: string
                  listKind:
                    description: listKind is the serialized kind of the list for this resource.
                    type: string
                  plural:
                    description: plural is the plural name of the resource to serve.
                    type: string
                  shortNames:
                    description: >-
                      shortNames are short names for the resource, exposed in API discovery
                      documents, and used by clients to support invocations like `kubectl get <shortname>`.
                    items:
                      type: string
                    type: array
                  singular:
                    description: singular is the singular name of the resource.
                    type: string
                required:
                - kind
                - plural
                type: object
              connectionSecretKeys:
                description: >-
                  The connection Secret's keys, shown for an XRD that was written as v1. They
                  cannot be set in v2.
                items:
                  type: string
                type: array
              conversion:
                description: How the API server converts between the versions.
                properties:
                  strategy:
                    description: strategy specifies how custom resources are converted between versions.
                    type: string
                  webhook:
                    description: webhook describes how to call the conversion webhook.
                    properties:
                      clientConfig:
                        description: >-
                          clientConfig is the instructions for how to call the webhook if strategy is
                          `Webhook`.
                        properties:
                          caBundle:
                            description: >-
                              caBundle is a PEM encoded CA bundle which will be used to validate the
                              webhook's server certificate.
                            format: byte
                            type: string
                          service:
                            description: service is a reference to the service for this webhook.
                            properties:
                              name:
                                description: name is the name of the service.
                                type: string
                              namespace:
                                description: namespace is the namespace of the service.
                                type: string
                              path:
                                description: path is an optional URL path at which the webhook will be contacted.
                                type: string
                              port:
                                description: port is an optional service port at which the webhook will be contacted.
                                format: int32
                                type: integer
                            required:
                            - name
                            - namespace
                            type: object
                          url:
                            description: >-
                              url gives the location of the webhook, in standard URL form
                              (`scheme://host:port/path`).
                            type: string
                        type: object
                      conversionReviewVersions:
                        description: >-
                          conversionReviewVersions is an ordered list of preferred `ConversionReview`
                          versions the Webhook expects.
                        items:
                          type: string
                        type: array
                    required:
                    - conversionReviewVersions
                    type: object
                required:
                - strategy
                type: object
              defaultCompositeDeletePolicy:
                description: |-
                  The default deletion policy of claims, which only an XRD written as v1 has.

                  - `Background`: The claim goes at once, and the resources follow.
                  - `Foreground`: The claim stays until the composite resource and all that it composed are gone.
                enum:
                - Background
                - Foreground
                type: string
              defaultCompositionRef:
                description: The Composition for a composite resource that neither names nor selects one.
                properties:
                  name:
                    description: The object's name.
                    type: string
                required:
                - name
                type: object
              defaultCompositionRevisionSelector:
                description: >-
                  The revision selector for a composite resource that neither names nor selects a
                  revision.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                    items:
                      description: >-
                        A label selector requirement is a selector that contains values, a key, and an
                        operator that relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies to.
                          type: string
                        operator:
                          description: operator represents a key's relationship to a set of values.
                          type: string
                        values:
                          description: values is an array of string values.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: matchLabels is a map of {key,value} pairs.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              defaultCompositionUpdatePolicy:
                default: Automatic
                description: |-
                  The `compositionUpdatePolicy` of a composite resource that sets none.

                  - `Automatic`: Move to each new revision.
                  - `Manual`: Stay on the revision in `compositionRevisionRef`.
                enum:
                - Automatic
                - Manual
                type: string
              enforcedCompositionRef:
                description: >-
                  The Composition for every composite resource, whatever it asks for. It cannot
                  be changed.
                properties:
                  name:
                    description: The object's name.
                    type: string
                required:
                - name
                type: object
                x-kubernetes-validations:
                - message: this field cannot be changed
                  rule: self == oldSelf
              group:
                description: >-
                  The API group of the new kind. The XRD must be named `<names.plural>.<group>`.
                  It cannot be changed.
                type: string
                x-kubernetes-validations:
                - message: this field cannot be changed
                  rule: self == oldSelf
              metadata:
                description: Labels and annotations for the generated CustomResourceDefinition.
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: Annotations to add.
                    type: object
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels to add.
                    type: object
                type: object
              names:
                description: The names of the composite resource. They cannot be changed.
                properties:
                  categories:
                    description: >-
                      categories is a list of grouped resources this custom resource belongs to (e.g.
                      'all').
                    items:
                      type: string
                    type: array
                  kind:
                    description: kind is the serialized kind of the resource.
                    type: string
                  listKind:
                    description: listKind is the serialized kind of the list for this resource.
                    type: string
                  plural:
                    description: plural is the plural name of the resource to serve.
                    type: string
                  shortNames:
                    description: >-
                      shortNames are short names for the resource, exposed in API discovery
                      documents, and used by clients to support invocations like `kubectl get <shortname>`.
                    items:
                      type: string
                    type: array
                  singular:
                    description: singular is the singular name of the resource.
                    type: string
                required:
                - kind
                - plural
                type: object
                x-kubernetes-validations:
                - message: this field cannot be changed
                  rule: self == oldSelf
                - message: plural must be in lower case
                  rule: self.plural == self.plural.lowerAscii()
                - message: singular must be in lower case
                  rule: "!has(self.singular) || self.singular == self.singular.lowerAscii()"
              scope:
                default: Namespaced
                description: >-
                  Where the composite resources live. `Namespaced` ones compose resources in
                  their own namespace only, and `Cluster` ones anywhere. It cannot be changed.
                enum:
                - Namespaced
                - Cluster
                type: string
                x-kubernetes-validations:
                - message: this field cannot be changed
                  rule: self == oldSelf
              versions:
                description: The versions of the kind. Exactly one must be referenceable.
                items:
                  description: One version of the kind.
                  properties:
                    additionalPrinterColumns:
                      description: Columns for `kubectl get`, shown before Crossplane's own.
                      items:
                        description: CustomResourceColumnDefinition specifies a column for server side printing.
                        properties:
                          description:
                            description: description is a human readable description of this column.
                            type: string
                          format:
                            description: format is an optional OpenAPI type definition for this column.
                            type: string
                          jsonPath:
                            description: >-
                              jsonPath is a simple JSON path (i.e. with array notation) which is evaluated
                              against each custom resource to produce the value for this column.
                            type: string
                          name:
                            description: name is a human readable name for the column.
                            type: string
                          priority:
                            description: >-
                              priority is an integer defining the relative importance of this column compared
                              to others.
                            format: int32
                            type: integer
                          type:
                            description: type is an OpenAPI type definition for this column.
                            type: string
                        required:
                        - jsonPath
                        - name
                        - type
                        type: object
                      type: array
                    deprecated:
                      description: Whether clients that use this version get a warning.
                      type: boolean
                    deprecationWarning:
                      description: The text of that warning.
                      maxLength: 256
                      type: string
                    name:
                      description: The version, such as `v1alpha1`.
                      type: string
                    referenceable:
                      description: Whether Compositions refer to this version. It is also the one that is stored.
                      type: boolean
                    schema:
                      description: The fields of this version. Crossplane adds its own to them.
                      properties:
                        openAPIV3Schema:
                          description: >-
                            An OpenAPI v3 schema, as in a CustomResourceDefinition, that describes `spec`
                            and `status`.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                    served:
                      description: Whether the API server offers this version.
                      type: boolean
                    subresources:
                      description: Subresources to serve besides `status`.
                      properties:
                        scale:
                          description: Lets `kubectl scale` and autoscalers set a number of replicas.
                          properties:
                            labelSelectorPath:
                              description: >-
                                labelSelectorPath defines the JSON path inside of a custom resource that
                                corresponds to Scale `status.selector`.
                              type: string
                            specReplicasPath:
                              description: >-
                                specReplicasPath defines the JSON path inside of a custom resource that
                                corresponds to Scale `spec.replicas`.
                              type: string
                            statusReplicasPath:
                              description: >-
                                statusReplicasPath defines the JSON path inside of a custom resource that
                                corresponds to Scale `status.replicas`.
                              type: string
                          required:
                          - specReplicasPath
                          - statusReplicasPath
                          type: object
                      type: object
                  required:
                  - name
                  - referenceable
                  - served
                  type: object
                type: array
            required:
            - group
            - names
            - versions
            type: object
            x-kubernetes-validations:
            - message: claims need apiextensions.crossplane.io/v1
              rule: "!has(self.claimNames)"
            - message: connectionSecretKeys needs apiextensions.crossplane.io/v1
              rule: "!has(self.connectionSecretKeys)"
          status:
            description: Whether the defined kinds are being served and reconciled.
            properties:
              conditions:
                description: "`Established` covers the composite resource, and `Offered` the claim."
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
              controllers:
                description: The versions that are being reconciled.
                properties:
                  compositeResourceClaimType:
                    description: The kind of claim that is being reconciled.
                    properties:
                      apiVersion:
                        description: The group and version, such as `example.org/v1`.
                        type: string
                      kind:
                        description: The kind, such as `Database`.
                        type: string
                    required:
                    - apiVersion
                    - kind
                    type: object
                  compositeResourceType:
                    description: The kind of composite resource that is being reconciled.
                    properties:
                      apiVersion:
                        description: The group and version, such as `example.org/v1`.
                        type: string
                      kind:
                        description: The kind, such as `Database`.
                        type: string
                    required:
                    - apiVersion
                    - kind
                    type: object
                type: object
            type: object
        type: object
    served: true
    storage: false
    subresources:
      status: {}
