# Generated from crates/model/api by `make crds`.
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
              versionMappings:
                description: >-
                  How the versions map to each other, for Crossplane to convert between them.
                  Together the mappings must join every version to every other by one route. It
                  excludes `conversion`.
                items:
                  description: How two versions differ. It is used in both directions.
                  properties:
                    fields:
                      description: >-
                        The fields that moved or changed form. Any other field is copied if both
                        versions have it, and kept in an annotation if one lacks it.
                      items:
                        description: One field, as two versions have it.
                        properties:
                          fromFieldPath:
                            description: >-
                              Its path in the version `from`, under `spec` or `status`. `[*]` stands for each
                              item of a list or a map, and `[0]` for the first of a list.
                            type: string
                          reverseTransforms:
                            description: >-
                              What turns its value in `to` into its value in `from`. If unset, `transforms`
                              are undone.
                            items:
                              description: One change to a patched value.
                              properties:
                                convert:
                                  description: Settings for the `convert` transform.
                                  properties:
                                    format:
                                      description: |-
                                        How to read a string input. If unset, `none`.

                                        - `none`: A plain number or boolean.
                                        - `quantity`: A Kubernetes quantity such as `2Gi`, for `float64`.
                                        - `json`: JSON, for `object` and `array`.
                                      enum:
                                      - none
                                      - quantity
                                      - json
                                      type: string
                                    toType:
                                      description: |-
                                        The type to produce.

                                        - `string`: Text.
                                        - `int`: The same as `int64`.
                                        - `int64`: A whole number. A fraction is cut off.
                                        - `bool`: True or false. Of the numbers, only 1 is true.
                                        - `float64`: A floating-point number.
                                        - `object`: An object, read from a string with format `json`.
                                        - `array`: A list, read from a string with format `json`.
                                      enum:
                                      - string
                                      - int
                                      - int64
                                      - bool
                                      - float64
                                      - object
                                      - array
                                      type: string
                                  required:
                                  - toType
                                  type: object
                                map:
                                  additionalProperties:
                                    x-kubernetes-preserve-unknown-fields: true
                                  description: >-
                                    The table for the `map` transform. An input that is not one of its keys is an
                                    error.
                                  type: object
                                match:
                                  description: Settings for the `match` transform.
                                  properties:
                                    fallbackTo:
                                      default: Value
                                      description: |-
                                        What to return when nothing matches.

                                        - `Value`: The `fallbackValue`, or null without one.
                                        - `Input`: The input, unchanged.
                                      enum:
                                      - Value
                                      - Input
                                      type: string
                                    fallbackValue:
                                      description: The result when nothing matches and `fallbackTo` is `Value`.
                                      x-kubernetes-preserve-unknown-fields: true
                                    patterns:
                                      description: The patterns to try. The first that matches wins.
                                      items:
                                        description: One case of a match.
                                        properties:
                                          literal:
                                            description: The text for type `literal`.
                                            type: string
                                          regexp:
                                            description: The Go regular expression for type `regexp`. It is not anchored.
                                            type: string
                                          result:
                                            description: The value to return on a match. It may be of any type.
                                            x-kubernetes-preserve-unknown-fields: true
                                          type:
                                            default: literal
                                            description: |-
                                              How the input is compared.

                                              - `literal`: The input equals `literal`.
                                              - `regexp`: The input contains a match of `regexp`.
                                            enum:
                                            - literal
                                            - regexp
                                            type: string
                                        required:
                                        - result
                                        - type
                                        type: object
                                      type: array
                                  type: object
                                math:
                                  description: Settings for the `math` transform.
                                  properties:
                                    clampMax:
                                      description: The upper bound for `ClampMax`.
                                      format: int64
                                      type: integer
                                    clampMin:
                                      description: The lower bound for `ClampMin`.
                                      format: int64
                                      type: integer
                                    multiply:
                                      description: The factor for `Multiply`.
                                      format: int64
                                      type: integer
                                    type:
                                      default: Multiply
                                      description: |-
                                        The operation.

                                        - `Multiply`: Multiply by `multiply`.
                                        - `ClampMin`: Raise the input to at least `clampMin`.
                                        - `ClampMax`: Lower the input to at most `clampMax`.
                                      enum:
                                      - Multiply
                                      - ClampMin
                                      - ClampMax
                                      type: string
                                  type: object
                                string:
                                  description: Settings for the `string` transform.
                                  properties:
                                    convert:
                                      description: |-
                                        The conversion for `Convert`.

                                        - `ToUpper`: Upper case.
                                        - `ToLower`: Lower case.
                                        - `ToBase64`: Encode as padded base64.
                                        - `FromBase64`: Decode padded base64.
                                        - `ToJson`: Encode as JSON.
                                        - `ToSha1`: The SHA-1 digest, in hexadecimal.
                                        - `ToSha256`: The SHA-256 digest, in hexadecimal.
                                        - `ToSha512`: The SHA-512 digest, in hexadecimal.
                                        - `ToAdler32`: The Adler-32 checksum, in decimal.
                                      enum:
                                      - ToUpper
                                      - ToLower
                                      - ToBase64
                                      - FromBase64
                                      - ToJson
                                      - ToSha1
                                      - ToSha256
                                      - ToSha512
                                      - ToAdler32
                                      type: string
                                    fmt:
                                      description: The Go format string for `Format`, such as `%s-replica`.
                                      type: string
                                    join:
                                      description: Settings for `Join`.
                                      properties:
                                        separator:
                                          description: The text to put between items.
                                          type: string
                                      required:
                                      - separator
                                      type: object
                                    regexp:
                                      description: Settings for `Regexp`.
                                      properties:
                                        group:
                                          description: "The capture group to return. If unset, 0: the whole match."
                                          format: int64
                                          type: integer
                                        match:
                                          description: A Go regular expression. An input that does not match is an error.
                                          type: string
                                      required:
                                      - match
                                      type: object
                                    trim:
                                      description: The text that `TrimPrefix` or `TrimSuffix` removes.
                                      type: string
                                    type:
                                      default: Format
                                      description: |-
                                        The operation.

                                        - `Format`: Format the input with `fmt`.
                                        - `Convert`: Change case, encode or hash, as `convert` says.
                                        - `TrimPrefix`: Remove `trim` from the start, once.
                                        - `TrimSuffix`: Remove `trim` from the end, once.
                                        - `Regexp`: Extract what a regular expression matches.
                                        - `Join`: Join the items of a list.
                                      enum:
                                      - Format
                                      - Convert
                                      - TrimPrefix
                                      - TrimSuffix
                                      - Regexp
                                      - Join
                                      type: string
                                  type: object
                                type:
                                  description: |-
                                    Which transform to apply. Its settings go in the field of the same name.

                                    - `map`: Look a string up in a table.
                                    - `match`: Take the result of the first pattern that a string matches.
                                    - `math`: Multiply or clamp a number.
                                    - `string`: Format, encode, hash or cut text.
                                    - `convert`: Change the value's type.
                                  enum:
                                  - map
                                  - match
                                  - math
                                  - string
                                  - convert
                                  type: string
                              required:
                              - type
                              type: object
                            type: array
                          toFieldPath:
                            description: Its path in the version `to`. If unset, the same.
                            type: string
                          transforms:
                            description: What turns its value in `from` into its value in `to`.
                            items:
                              description: One change to a patched value.
                              properties:
                                convert:
                                  description: Settings for the `convert` transform.
                                  properties:
                                    format:
                                      description: |-
                                        How to read a string input. If unset, `none`.

                                        - `none`: A plain number or boolean.
                                        - `quantity`: A Kubernetes quantity such as `2Gi`, for `float64`.
                                        - `json`: JSON, for `object` and `array`.
                                      enum:
                                      - none
                                      - quantity
                                      - json
                                      type: string
                                    toType:
                                      description: |-
                                        The type to produce.

                                        - `string`: Text.
                                        - `int`: The same as `int64`.
                                        - `int64`: A whole number. A fraction is cut off.
                                        - `bool`: True or false. Of the numbers, only 1 is true.
                                        - `float64`: A floating-point number.
                                        - `object`: An object, read from a string with format `json`.
                                        - `array`: A list, read from a string with format `json`.
                                      enum:
                                      - string
                                      - int
                                      - int64
                                      - bool
                                      - float64
                                      - object
                                      - array
                                      type: string
                                  required:
                                  - toType
                                  type: object
                                map:
                                  additionalProperties:
                                    x-kubernetes-preserve-unknown-fields: true
                                  description: >-
                                    The table for the `map` transform. An input that is not one of its keys is an
                                    error.
                                  type: object
                                match:
                                  description: Settings for the `match` transform.
                                  properties:
                                    fallbackTo:
                                      default: Value
                                      description: |-
                                        What to return when nothing matches.

                                        - `Value`: The `fallbackValue`, or null without one.
                                        - `Input`: The input, unchanged.
                                      enum:
                                      - Value
                                      - Input
                                      type: string
                                    fallbackValue:
                                      description: The result when nothing matches and `fallbackTo` is `Value`.
                                      x-kubernetes-preserve-unknown-fields: true
                                    patterns:
                                      description: The patterns to try. The first that matches wins.
                                      items:
                                        description: One case of a match.
                                        properties:
                                          literal:
                                            description: The text for type `literal`.
                                            type: string
                                          regexp:
                                            description: The Go regular expression for type `regexp`. It is not anchored.
                                            type: string
                                          result:
                                            description: The value to return on a match. It may be of any type.
                                            x-kubernetes-preserve-unknown-fields: true
                                          type:
                                            default: literal
                                            description: |-
                                              How the input is compared.

                                              - `literal`: The input equals `literal`.
                                              - `regexp`: The input contains a match of `regexp`.
                                            enum:
                                            - literal
                                            - regexp
                                            type: string
                                        required:
                                        - result
                                        - type
                                        type: object
                                      type: array
                                  type: object
                                math:
                                  description: Settings for the `math` transform.
                                  properties:
                                    clampMax:
                                      description: The upper bound for `ClampMax`.
                                      format: int64
                                      type: integer
                                    clampMin:
                                      description: The lower bound for `ClampMin`.
                                      format: int64
                                      type: integer
                                    multiply:
                                      description: The factor for `Multiply`.
                                      format: int64
                                      type: integer
                                    type:
                                      default: Multiply
                                      description: |-
                                        The operation.

                                        - `Multiply`: Multiply by `multiply`.
                                        - `ClampMin`: Raise the input to at least `clampMin`.
                                        - `ClampMax`: Lower the input to at most `clampMax`.
                                      enum:
                                      - Multiply
                                      - ClampMin
                                      - ClampMax
                                      type: string
                                  type: object
                                string:
                                  description: Settings for the `string` transform.
                                  properties:
                                    convert:
                                      description: |-
                                        The conversion for `Convert`.

                                        - `ToUpper`: Upper case.
                                        - `ToLower`: Lower case.
                                        - `ToBase64`: Encode as padded base64.
                                        - `FromBase64`: Decode padded base64.
                                        - `ToJson`: Encode as JSON.
                                        - `ToSha1`: The SHA-1 digest, in hexadecimal.
                                        - `ToSha256`: The SHA-256 digest, in hexadecimal.
                                        - `ToSha512`: The SHA-512 digest, in hexadecimal.
                                        - `ToAdler32`: The Adler-32 checksum, in decimal.
                                      enum:
                                      - ToUpper
                                      - ToLower
                                      - ToBase64
                                      - FromBase64
                                      - ToJson
                                      - ToSha1
                                      - ToSha256
                                      - ToSha512
                                      - ToAdler32
                                      type: string
                                    fmt:
                                      description: The Go format string for `Format`, such as `%s-replica`.
                                      type: string
                                    join:
                                      description: Settings for `Join`.
                                      properties:
                                        separator:
                                          description: The text to put between items.
                                          type: string
                                      required:
                                      - separator
                                      type: object
                                    regexp:
                                      description: Settings for `Regexp`.
                                      properties:
                                        group:
                                          description: "The capture group to return. If unset, 0: the whole match."
                                          format: int64
                                          type: integer
                                        match:
                                          description: A Go regular expression. An input that does not match is an error.
                                          type: string
                                      required:
                                      - match
                                      type: object
                                    trim:
                                      description: The text that `TrimPrefix` or `TrimSuffix` removes.
                                      type: string
                                    type:
                                      default: Format
                                      description: |-
                                        The operation.

                                        - `Format`: Format the input with `fmt`.
                                        - `Convert`: Change case, encode or hash, as `convert` says.
                                        - `TrimPrefix`: Remove `trim` from the start, once.
                                        - `TrimSuffix`: Remove `trim` from the end, once.
                                        - `Regexp`: Extract what a regular expression matches.
                                        - `Join`: Join the items of a list.
                                      enum:
                                      - Format
                                      - Convert
                                      - TrimPrefix
                                      - TrimSuffix
                                      - Regexp
                                      - Join
                                      type: string
                                  type: object
                                type:
                                  description: |-
                                    Which transform to apply. Its settings go in the field of the same name.

                                    - `map`: Look a string up in a table.
                                    - `match`: Take the result of the first pattern that a string matches.
                                    - `math`: Multiply or clamp a number.
                                    - `string`: Format, encode, hash or cut text.
                                    - `convert`: Change the value's type.
                                  enum:
                                  - map
                                  - match
                                  - math
                                  - string
                                  - convert
                                  type: string
                              required:
                              - type
                              type: object
                            type: array
                        required:
                        - fromFieldPath
                        type: object
                      type: array
                    from:
                      description: One version, usually the older.
                      type: string
                    to:
                      description: The other version.
                      type: string
                  required:
                  - from
                  - to
                  type: object
                type: array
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
              versionMappings:
                description: >-
                  How the versions map to each other, for Crossplane to convert between them.
                  Together the mappings must join every version to every other by one route. It
                  excludes `conversion`.
                items:
                  description: How two versions differ. It is used in both directions.
                  properties:
                    fields:
                      description: >-
                        The fields that moved or changed form. Any other field is copied if both
                        versions have it, and kept in an annotation if one lacks it.
                      items:
                        description: One field, as two versions have it.
                        properties:
                          fromFieldPath:
                            description: >-
                              Its path in the version `from`, under `spec` or `status`. `[*]` stands for each
                              item of a list or a map, and `[0]` for the first of a list.
                            type: string
                          reverseTransforms:
                            description: >-
                              What turns its value in `to` into its value in `from`. If unset, `transforms`
                              are undone.
                            items:
                              description: One change to a patched value.
                              properties:
                                convert:
                                  description: Settings for the `convert` transform.
                                  properties:
                                    format:
                                      description: |-
                                        How to read a string input. If unset, `none`.

                                        - `none`: A plain number or boolean.
                                        - `quantity`: A Kubernetes quantity such as `2Gi`, for `float64`.
                                        - `json`: JSON, for `object` and `array`.
                                      enum:
                                      - none
                                      - quantity
                                      - json
                                      type: string
                                    toType:
                                      description: |-
                                        The type to produce.

                                        - `string`: Text.
                                        - `int`: The same as `int64`.
                                        - `int64`: A whole number. A fraction is cut off.
                                        - `bool`: True or false. Of the numbers, only 1 is true.
                                        - `float64`: A floating-point number.
                                        - `object`: An object, read from a string with format `json`.
                                        - `array`: A list, read from a string with format `json`.
                                      enum:
                                      - string
                                      - int
                                      - int64
                                      - bool
                                      - float64
                                      - object
                                      - array
                                      type: string
                                  required:
                                  - toType
                                  type: object
                                map:
                                  additionalProperties:
                                    x-kubernetes-preserve-unknown-fields: true
                                  description: >-
                                    The table for the `map` transform. An input that is not one of its keys is an
                                    error.
                                  type: object
                                match:
                                  description: Settings for the `match` transform.
                                  properties:
                                    fallbackTo:
                                      default: Value
                                      description: |-
                                        What to return when nothing matches.

                                        - `Value`: The `fallbackValue`, or null without one.
                                        - `Input`: The input, unchanged.
                                      enum:
                                      - Value
                                      - Input
                                      type: string
                                    fallbackValue:
                                      description: The result when nothing matches and `fallbackTo` is `Value`.
                                      x-kubernetes-preserve-unknown-fields: true
                                    patterns:
                                      description: The patterns to try. The first that matches wins.
                                      items:
                                        description: One case of a match.
                                        properties:
                                          literal:
                                            description: The text for type `literal`.
                                            type: string
                                          regexp:
                                            description: The Go regular expression for type `regexp`. It is not anchored.
                                            type: string
                                          result:
                                            description: The value to return on a match. It may be of any type.
                                            x-kubernetes-preserve-unknown-fields: true
                                          type:
                                            default: literal
                                            description: |-
                                              How the input is compared.

                                              - `literal`: The input equals `literal`.
                                              - `regexp`: The input contains a match of `regexp`.
                                            enum:
                                            - literal
                                            - regexp
                                            type: string
                                        required:
                                        - result
                                        - type
                                        type: object
                                      type: array
                                  type: object
                                math:
                                  description: Settings for the `math` transform.
                                  properties:
                                    clampMax:
                                      description: The upper bound for `ClampMax`.
                                      format: int64
                                      type: integer
                                    clampMin:
                                      description: The lower bound for `ClampMin`.
                                      format: int64
                                      type: integer
                                    multiply:
                                      description: The factor for `Multiply`.
                                      format: int64
                                      type: integer
                                    type:
                                      default: Multiply
                                      description: |-
                                        The operation.

                                        - `Multiply`: Multiply by `multiply`.
                                        - `ClampMin`: Raise the input to at least `clampMin`.
                                        - `ClampMax`: Lower the input to at most `clampMax`.
                                      enum:
                                      - Multiply
                                      - ClampMin
                                      - ClampMax
                                      type: string
                                  type: object
                                string:
                                  description: Settings for the `string` transform.
                                  properties:
                                    convert:
                                      description: |-
                                        The conversion for `Convert`.

                                        - `ToUpper`: Upper case.
                                        - `ToLower`: Lower case.
                                        - `ToBase64`: Encode as padded base64.
                                        - `FromBase64`: Decode padded base64.
                                        - `ToJson`: Encode as JSON.
                                        - `ToSha1`: The SHA-1 digest, in hexadecimal.
                                        - `ToSha256`: The SHA-256 digest, in hexadecimal.
                                        - `ToSha512`: The SHA-512 digest, in hexadecimal.
                                        - `ToAdler32`: The Adler-32 checksum, in decimal.
                                      enum:
                                      - ToUpper
                                      - ToLower
                                      - ToBase64
                                      - FromBase64
                                      - ToJson
                                      - ToSha1
                                      - ToSha256
                                      - ToSha512
                                      - ToAdler32
                                      type: string
                                    fmt:
                                      description: The Go format string for `Format`, such as `%s-replica`.
                                      type: string
                                    join:
                                      description: Settings for `Join`.
                                      properties:
                                        separator:
                                          description: The text to put between items.
                                          type: string
                                      required:
                                      - separator
                                      type: object
                                    regexp:
                                      description: Settings for `Regexp`.
                                      properties:
                                        group:
                                          description: "The capture group to return. If unset, 0: the whole match."
                                          format: int64
                                          type: integer
                                        match:
                                          description: A Go regular expression. An input that does not match is an error.
                                          type: string
                                      required:
                                      - match
                                      type: object
                                    trim:
                                      description: The text that `TrimPrefix` or `TrimSuffix` removes.
                                      type: string
                                    type:
                                      default: Format
                                      description: |-
                                        The operation.

                                        - `Format`: Format the input with `fmt`.
                                        - `Convert`: Change case, encode or hash, as `convert` says.
                                        - `TrimPrefix`: Remove `trim` from the start, once.
                                        - `TrimSuffix`: Remove `trim` from the end, once.
                                        - `Regexp`: Extract what a regular expression matches.
                                        - `Join`: Join the items of a list.
                                      enum:
                                      - Format
                                      - Convert
                                      - TrimPrefix
                                      - TrimSuffix
                                      - Regexp
                                      - Join
                                      type: string
                                  type: object
                                type:
                                  description: |-
                                    Which transform to apply. Its settings go in the field of the same name.

                                    - `map`: Look a string up in a table.
                                    - `match`: Take the result of the first pattern that a string matches.
                                    - `math`: Multiply or clamp a number.
                                    - `string`: Format, encode, hash or cut text.
                                    - `convert`: Change the value's type.
                                  enum:
                                  - map
                                  - match
                                  - math
                                  - string
                                  - convert
                                  type: string
                              required:
                              - type
                              type: object
                            type: array
                          toFieldPath:
                            description: Its path in the version `to`. If unset, the same.
                            type: string
                          transforms:
                            description: What turns its value in `from` into its value in `to`.
                            items:
                              description: One change to a patched value.
                              properties:
                                convert:
                                  description: Settings for the `convert` transform.
                                  properties:
                                    format:
                                      description: |-
                                        How to read a string input. If unset, `none`.

                                        - `none`: A plain number or boolean.
                                        - `quantity`: A Kubernetes quantity such as `2Gi`, for `float64`.
                                        - `json`: JSON, for `object` and `array`.
                                      enum:
                                      - none
                                      - quantity
                                      - json
                                      type: string
                                    toType:
                                      description: |-
                                        The type to produce.

                                        - `string`: Text.
                                        - `int`: The same as `int64`.
                                        - `int64`: A whole number. A fraction is cut off.
                                        - `bool`: True or false. Of the numbers, only 1 is true.
                                        - `float64`: A floating-point number.
                                        - `object`: An object, read from a string with format `json`.
                                        - `array`: A list, read from a string with format `json`.
                                      enum:
                                      - string
                                      - int
                                      - int64
                                      - bool
                                      - float64
                                      - object
                                      - array
                                      type: string
                                  required:
                                  - toType
                                  type: object
                                map:
                                  additionalProperties:
                                    x-kubernetes-preserve-unknown-fields: true
                                  description: >-
                                    The table for the `map` transform. An input that is not one of its keys is an
                                    error.
                                  type: object
                                match:
                                  description: Settings for the `match` transform.
                                  properties:
                                    fallbackTo:
                                      default: Value
                                      description: |-
                                        What to return when nothing matches.

                                        - `Value`: The `fallbackValue`, or null without one.
                                        - `Input`: The input, unchanged.
                                      enum:
                                      - Value
                                      - Input
                                      type: string
                                    fallbackValue:
                                      description: The result when nothing matches and `fallbackTo` is `Value`.
                                      x-kubernetes-preserve-unknown-fields: true
                                    patterns:
                                      description: The patterns to try. The first that matches wins.
                                      items:
                                        description: One case of a match.
                                        properties:
                                          literal:
                                            description: The text for type `literal`.
                                            type: string
                                          regexp:
                                            description: The Go regular expression for type `regexp`. It is not anchored.
                                            type: string
                                          result:
                                            description: The value to return on a match. It may be of any type.
                                            x-kubernetes-preserve-unknown-fields: true
                                          type:
                                            default: literal
                                            description: |-
                                              How the input is compared.

                                              - `literal`: The input equals `literal`.
                                              - `regexp`: The input contains a match of `regexp`.
                                            enum:
                                            - literal
                                            - regexp
                                            type: string
                                        required:
                                        - result
                                        - type
                                        type: object
                                      type: array
                                  type: object
                                math:
                                  description: Settings for the `math` transform.
                                  properties:
                                    clampMax:
                                      description: The upper bound for `ClampMax`.
                                      format: int64
                                      type: integer
                                    clampMin:
                                      description: The lower bound for `ClampMin`.
                                      format: int64
                                      type: integer
                                    multiply:
                                      description: The factor for `Multiply`.
                                      format: int64
                                      type: integer
                                    type:
                                      default: Multiply
                                      description: |-
                                        The operation.

                                        - `Multiply`: Multiply by `multiply`.
                                        - `ClampMin`: Raise the input to at least `clampMin`.
                                        - `ClampMax`: Lower the input to at most `clampMax`.
                                      enum:
                                      - Multiply
                                      - ClampMin
                                      - ClampMax
                                      type: string
                                  type: object
                                string:
                                  description: Settings for the `string` transform.
                                  properties:
                                    convert:
                                      description: |-
                                        The conversion for `Convert`.

                                        - `ToUpper`: Upper case.
                                        - `ToLower`: Lower case.
                                        - `ToBase64`: Encode as padded base64.
                                        - `FromBase64`: Decode padded base64.
                                        - `ToJson`: Encode as JSON.
                                        - `ToSha1`: The SHA-1 digest, in hexadecimal.
                                        - `ToSha256`: The SHA-256 digest, in hexadecimal.
                                        - `ToSha512`: The SHA-512 digest, in hexadecimal.
                                        - `ToAdler32`: The Adler-32 checksum, in decimal.
                                      enum:
                                      - ToUpper
                                      - ToLower
                                      - ToBase64
                                      - FromBase64
                                      - ToJson
                                      - ToSha1
                                      - ToSha256
                                      - ToSha512
                                      - ToAdler32
                                      type: string
                                    fmt:
                                      description: The Go format string for `Format`, such as `%s-replica`.
                                      type: string
                                    join:
                                      description: Settings for `Join`.
                                      properties:
                                        separator:
                                          description: The text to put between items.
                                          type: string
                                      required:
                                      - separator
                                      type: object
                                    regexp:
                                      description: Settings for `Regexp`.
                                      properties:
                                        group:
                                          description: "The capture group to return. If unset, 0: the whole match."
                                          format: int64
                                          type: integer
                                        match:
                                          description: A Go regular expression. An input that does not match is an error.
                                          type: string
                                      required:
                                      - match
                                      type: object
                                    trim:
                                      description: The text that `TrimPrefix` or `TrimSuffix` removes.
                                      type: string
                                    type:
                                      default: Format
                                      description: |-
                                        The operation.

                                        - `Format`: Format the input with `fmt`.
                                        - `Convert`: Change case, encode or hash, as `convert` says.
                                        - `TrimPrefix`: Remove `trim` from the start, once.
                                        - `TrimSuffix`: Remove `trim` from the end, once.
                                        - `Regexp`: Extract what a regular expression matches.
                                        - `Join`: Join the items of a list.
                                      enum:
                                      - Format
                                      - Convert
                                      - TrimPrefix
                                      - TrimSuffix
                                      - Regexp
                                      - Join
                                      type: string
                                  type: object
                                type:
                                  description: |-
                                    Which transform to apply. Its settings go in the field of the same name.

                                    - `map`: Look a string up in a table.
                                    - `match`: Take the result of the first pattern that a string matches.
                                    - `math`: Multiply or clamp a number.
                                    - `string`: Format, encode, hash or cut text.
                                    - `convert`: Change the value's type.
                                  enum:
                                  - map
                                  - match
                                  - math
                                  - string
                                  - convert
                                  type: string
                              required:
                              - type
                              type: object
                            type: array
                        required:
                        - fromFieldPath
                        type: object
                      type: array
                    from:
                      description: One version, usually the older.
                      type: string
                    to:
                      description: The other version.
                      type: string
                  required:
                  - from
                  - to
                  type: object
                type: array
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
