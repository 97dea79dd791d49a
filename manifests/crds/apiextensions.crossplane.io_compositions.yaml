# Generated from crates/model/api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: compositions.apiextensions.crossplane.io
spec:
  group: apiextensions.crossplane.io
  names:
    categories:
    - crossplane
    kind: Composition
    listKind: CompositionList
    plural: compositions
    shortNames:
    - comp
    singular: composition
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.compositeTypeRef.kind
      name: XR-KIND
      type: string
    - jsonPath: .spec.compositeTypeRef.apiVersion
      name: XR-APIVERSION
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: AGE
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: >-
          A Composition says which resources make up each composite resource of one kind.
          Every edit produces a CompositionRevision.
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
            description: What to compose, and for which kind of composite resource.
            properties:
              compositeTypeRef:
                description: The kind of composite resource that this composes. It cannot be changed.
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
                x-kubernetes-validations:
                - message: this field cannot be changed
                  rule: self == oldSelf
              deletionPolicy:
                description: |-
                  What happens to a composite resource's resources when it is deleted. The default is `Background`. This is an alpha field, which needs `--enable-function-controlled-deletion` and has no effect on LegacyCluster composite resources.

                  - `Background`: The composite resource goes at once, and Kubernetes deletes its resources afterwards.
                  - `Foreground`: Crossplane deletes the resources, and keeps the composite resource until they have gone.
                  - `Pipeline`: The pipeline goes on running, until it wants no resource and none is left.
                enum:
                - Background
                - Foreground
                - Pipeline
                type: string
              mode:
                description: |-
                  Whether `resources` or `pipeline` is used. If unset, whichever of them is present.

                  - `Resources`: Render the templates in `resources` and patch them.
                  - `Pipeline`: Run the functions in `pipeline`.
                enum:
                - Resources
                - Pipeline
                type: string
              patchSets:
                description: Named groups of patches that `resources` can include.
                items:
                  description: Patches that several templates share.
                  properties:
                    name:
                      description: The name by which a patch of type `PatchSet` includes these.
                      type: string
                    patches:
                      description: The patches. They cannot include another set.
                      items:
                        description: Reads one or more fields, transforms the value and writes it to a field.
                        properties:
                          combine:
                            description: The fields to read and how to join them, for the two combining types.
                            properties:
                              strategy:
                                description: |-
                                  How to join them.

                                  - `string`: Format them into one string.
                                enum:
                                - string
                                type: string
                              string:
                                description: Settings for the `string` strategy.
                                properties:
                                  fmt:
                                    description: A Go format string with one verb for each variable, such as `%s-%d`.
                                    type: string
                                required:
                                - fmt
                                type: object
                              variables:
                                description: The fields to read. If any is missing, the patch's source counts as missing.
                                items:
                                  description: One input of a combining patch.
                                  properties:
                                    fromFieldPath:
                                      description: The field to read.
                                      type: string
                                  required:
                                  - fromFieldPath
                                  type: object
                                minItems: 1
                                type: array
                            required:
                            - variables
                            - strategy
                            type: object
                          fromFieldPath:
                            description: The field to read, such as `spec.size` or `metadata.labels[example.org/team]`.
                            type: string
                          patchSetName:
                            description: The entry of `patchSets` to include, for type `PatchSet`.
                            type: string
                          policy:
                            description: What to do when the source is missing or the target already has a value.
                            properties:
                              fromFieldPath:
                                description: |-
                                  What a missing source means. If unset, `Optional`.

                                  - `Optional`: Skip the patch.
                                  - `Required`: Report an error, and leave the resource as it is.
                                enum:
                                - Optional
                                - Required
                                type: string
                              mergeOptions:
                                description: If present, the value is merged into the target instead of replacing it.
                                properties:
                                  appendSlice:
                                    description: Whether a list is appended to the target's instead of replacing it.
                                    type: boolean
                                  keepMapValues:
                                    description: Whether a key that the target already has keeps its value.
                                    type: boolean
                                type: object
                            type: object
                          toFieldPath:
                            description: >-
                              The field to write; by default the same path as `fromFieldPath`. `[*]` stands
                              for every existing element or key.
                            type: string
                          transforms:
                            description: Changes to the value, applied in order.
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
                          type:
                            default: FromCompositeFieldPath
                            description: |-
                              What is read and what is written.

                              - `FromCompositeFieldPath`: Copy a field of the composite resource to the composed one.
                              - `PatchSet`: Apply the patches of the set named in `patchSetName`.
                              - `ToCompositeFieldPath`: Copy a field of the composed resource to the composite one.
                              - `CombineFromComposite`: Join fields of the composite resource into a field of the composed one.
                              - `CombineToComposite`: Join fields of the composed resource into a field of the composite one.
                            enum:
                            - FromCompositeFieldPath
                            - PatchSet
                            - ToCompositeFieldPath
                            - CombineFromComposite
                            - CombineToComposite
                            type: string
                        type: object
                      type: array
                  required:
                  - name
                  - patches
                  type: object
                type: array
              pipeline:
                description: The functions to run, in order, in `Pipeline` mode.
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
                        x-kubernetes-validations:
                        - message: secretRef is required when source is Secret
                          rule: self.source != 'Secret' || has(self.secretRef)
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
                type: array
                x-kubernetes-list-map-keys:
                - step
                x-kubernetes-list-type: map
              publishConnectionDetailsWithStoreConfigRef:
                description: >-
                  The StoreConfig to which a LegacyCluster composite resource publishes its
                  connection details if it does not name one itself.
                properties:
                  name:
                    description: The object's name.
                    type: string
                required:
                - name
                type: object
              resources:
                description: One template for each resource to compose, in `Resources` mode.
                items:
                  description: How to make one composed resource.
                  properties:
                    base:
                      description: The resource as it is before patching.
                      type: object
                      x-kubernetes-embedded-resource: true
                      x-kubernetes-preserve-unknown-fields: true
                    connectionDetails:
                      description: What this resource adds to the composite resource's connection Secret.
                      items:
                        description: One key of a composite resource's connection Secret.
                        properties:
                          fromConnectionSecretKey:
                            description: The key to read from the composed resource's connection Secret.
                            type: string
                          fromFieldPath:
                            description: >-
                              The field to read from the composed resource. Anything but a string is written
                              as JSON.
                            type: string
                          name:
                            description: The key to write. It defaults to `fromConnectionSecretKey`.
                            type: string
                          type:
                            description: |-
                              Where the value comes from. If unset, the first that is present of `value`, `fromConnectionSecretKey` and `fromFieldPath`.

                              - `FromConnectionSecretKey`: A key of the composed resource's connection Secret.
                              - `FromFieldPath`: A field of the composed resource.
                              - `FromValue`: The fixed `value`.
                            enum:
                            - FromConnectionSecretKey
                            - FromFieldPath
                            - FromValue
                            type: string
                          value:
                            description: A fixed value, such as a port. Anyone who can read the Composition can see it.
                            type: string
                        type: object
                      type: array
                    name:
                      description: >-
                        Ties the template to its resource. Name all templates or none; unnamed ones are
                        matched by position, so they cannot be reordered or removed safely.
                      type: string
                    patches:
                      description: Copies values between the composite resource and this one, in order.
                      items:
                        description: Reads one or more fields, transforms the value and writes it to a field.
                        properties:
                          combine:
                            description: The fields to read and how to join them, for the two combining types.
                            properties:
                              strategy:
                                description: |-
                                  How to join them.

                                  - `string`: Format them into one string.
                                enum:
                                - string
                                type: string
                              string:
                                description: Settings for the `string` strategy.
                                properties:
                                  fmt:
                                    description: A Go format string with one verb for each variable, such as `%s-%d`.
                                    type: string
                                required:
                                - fmt
                                type: object
                              variables:
                                description: The fields to read. If any is missing, the patch's source counts as missing.
                                items:
                                  description: One input of a combining patch.
                                  properties:
                                    fromFieldPath:
                                      description: The field to read.
                                      type: string
                                  required:
                                  - fromFieldPath
                                  type: object
                                minItems: 1
                                type: array
                            required:
                            - variables
                            - strategy
                            type: object
                          fromFieldPath:
                            description: The field to read, such as `spec.size` or `metadata.labels[example.org/team]`.
                            type: string
                          patchSetName:
                            description: The entry of `patchSets` to include, for type `PatchSet`.
                            type: string
                          policy:
                            description: What to do when the source is missing or the target already has a value.
                            properties:
                              fromFieldPath:
                                description: |-
                                  What a missing source means. If unset, `Optional`.

                                  - `Optional`: Skip the patch.
                                  - `Required`: Report an error, and leave the resource as it is.
                                enum:
                                - Optional
                                - Required
                                type: string
                              mergeOptions:
                                description: If present, the value is merged into the target instead of replacing it.
                                properties:
                                  appendSlice:
                                    description: Whether a list is appended to the target's instead of replacing it.
                                    type: boolean
                                  keepMapValues:
                                    description: Whether a key that the target already has keeps its value.
                                    type: boolean
                                type: object
                            type: object
                          toFieldPath:
                            description: >-
                              The field to write; by default the same path as `fromFieldPath`. `[*]` stands
                              for every existing element or key.
                            type: string
                          transforms:
                            description: Changes to the value, applied in order.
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
                          type:
                            default: FromCompositeFieldPath
                            description: |-
                              What is read and what is written.

                              - `FromCompositeFieldPath`: Copy a field of the composite resource to the composed one.
                              - `PatchSet`: Apply the patches of the set named in `patchSetName`.
                              - `ToCompositeFieldPath`: Copy a field of the composed resource to the composite one.
                              - `CombineFromComposite`: Join fields of the composite resource into a field of the composed one.
                              - `CombineToComposite`: Join fields of the composed resource into a field of the composite one.
                            enum:
                            - FromCompositeFieldPath
                            - PatchSet
                            - ToCompositeFieldPath
                            - CombineFromComposite
                            - CombineToComposite
                            type: string
                        type: object
                      type: array
                    readinessChecks:
                      default:
                      - matchCondition:
                          status: "True"
                          type: Ready
                        type: MatchCondition
                      description: >-
                        The resource is ready when all of these pass. By default it needs the condition
                        `Ready=True`.
                      items:
                        description: One test of whether a composed resource is ready.
                        properties:
                          fieldPath:
                            description: The field to test, such as `status.phase`.
                            type: string
                          matchCondition:
                            description: The condition that `MatchCondition` expects.
                            properties:
                              status:
                                default: "True"
                                description: The status that it must have.
                                type: string
                              type:
                                default: Ready
                                description: The condition's type.
                                type: string
                            required:
                            - status
                            - type
                            type: object
                          matchInteger:
                            description: The number that `MatchInteger` expects. It cannot be zero.
                            format: int64
                            type: integer
                          matchString:
                            description: The text that `MatchString` expects.
                            type: string
                          type:
                            description: |-
                              The test to make.

                              - `MatchString`: The field equals `matchString`.
                              - `MatchInteger`: The field equals `matchInteger`.
                              - `NonEmpty`: The field exists, whatever its value.
                              - `MatchCondition`: The resource has the condition in `matchCondition`.
                              - `MatchTrue`: The field is true.
                              - `MatchFalse`: The field is false.
                              - `None`: The resource is ready as soon as it exists.
                            enum:
                            - MatchString
                            - MatchInteger
                            - NonEmpty
                            - MatchCondition
                            - MatchTrue
                            - MatchFalse
                            - None
                            type: string
                        required:
                        - type
                        type: object
                      type: array
                  required:
                  - base
                  type: object
                type: array
              unusedRevisionHistoryLimit:
                description: >-
                  How many revisions are kept beside the latest and those in use. The default is
                  1, and 0 keeps all. Changing it makes no revision. This is an alpha field, which
                  needs `--enable-composition-revision-gc`.
                format: int64
                minimum: 0.0
                type: integer
              writeConnectionSecretsToNamespace:
                description: >-
                  Where a LegacyCluster composite resource's connection Secret goes if it does
                  not name one itself.
                type: string
            required:
            - compositeTypeRef
            type: object
            x-kubernetes-validations:
            - message: "set mode to Resources or Pipeline: both resources and pipeline are present"
              rule: >-
                has(self.mode) || !has(self.resources) || size(self.resources) == 0 ||
                !has(self.pipeline) || size(self.pipeline) == 0
        type: object
    served: true
    storage: true
    subresources: {}
