# Generated from crates/model/api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: managedresourcedefinitions.apiextensions.crossplane.io
spec:
  group: apiextensions.crossplane.io
  names:
    categories:
    - crossplane
    kind: ManagedResourceDefinition
    listKind: ManagedResourceDefinitionList
    plural: managedresourcedefinitions
    shortNames:
    - mrd
    - mrds
    singular: managedresourcedefinition
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.state
      name: STATE
      type: string
    - jsonPath: .status.conditions[?(@.type=='Established')].status
      name: ESTABLISHED
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: AGE
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          A ManagedResourceDefinition describes a kind that a provider offers. It becomes
          a CustomResourceDefinition only once it is active, so unused kinds cost the API
          server nothing.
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
            description: The kind, as in a CustomResourceDefinition, and whether to serve it.
            properties:
              connectionDetails:
                description: The keys that objects of the kind write to their connection Secret.
                items:
                  description: One key of a connection Secret.
                  properties:
                    description:
                      description: What its value is.
                      type: string
                    name:
                      description: The key.
                      type: string
                  required:
                  - name
                  - description
                  type: object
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
              filter:
                description: >-
                  What its provider's `includedAPIs` and `excludedAPIs` say about the kind.
                  Crossplane writes it.
                properties:
                  provider:
                    description: The Provider whose lists these are.
                    type: string
                  reason:
                    description: |-
                      Why the kind is wanted, or is not.

                      - `Included`: `includedAPIs` has it.
                      - `NotExcluded`: `excludedAPIs` leaves it to activation policies.
                      - `NotManaged`: It is no managed resource.
                      - `Activated`: An activation policy of a Configuration adds it to what was declared.
                      - `Needed`: The lists leave it out, but it was installed, and a Configuration needs it.
                      - `NotIncluded`: `includedAPIs` does not have it.
                      - `Excluded`: `excludedAPIs` has it.
                    enum:
                    - Included
                    - NotExcluded
                    - NotManaged
                    - Activated
                    - Needed
                    - NotIncluded
                    - Excluded
                    type: string
                  stub:
                    description: >-
                      Whether an unwanted kind is served as a stub, because its provider cannot start
                      without it.
                    type: boolean
                  unservedVersions:
                    description: The versions of a wanted kind that are not served.
                    items:
                      type: string
                    type: array
                required:
                - provider
                - reason
                type: object
              group:
                description: The kind's API group. It cannot be changed.
                type: string
                x-kubernetes-validations:
                - message: this field cannot be changed
                  rule: self == oldSelf
              names:
                description: The kind's names. They cannot be changed.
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
              preserveUnknownFields:
                description: Whether fields that the schema lacks are stored. Kubernetes accepts only false.
                type: boolean
              scope:
                default: Namespaced
                description: |-
                  Where objects of the kind live. It cannot be changed.

                  - `Namespaced`: In a namespace.
                  - `Cluster`: Outside any namespace.
                enum:
                - Namespaced
                - Cluster
                type: string
                x-kubernetes-validations:
                - message: this field cannot be changed
                  rule: self == oldSelf
              state:
                default: Inactive
                description: |-
                  Whether the kind is served. An active kind becomes inactive only when its provider's lists leave it out.

                  - `Active`: It has a CustomResourceDefinition.
                  - `Inactive`: It is only described.
                enum:
                - Active
                - Inactive
                type: string
              versions:
                description: The versions of the kind. Exactly one must be stored.
                items:
                  description: One version of the kind.
                  properties:
                    additionalPrinterColumns:
                      description: Columns for `kubectl get`.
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
                      type: string
                    name:
                      description: The version, such as `v1beta1`.
                      type: string
                    schema:
                      description: The fields of this version.
                      properties:
                        openAPIV3Schema:
                          description: An OpenAPI v3 schema, as in a CustomResourceDefinition.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                    selectableFields:
                      description: The fields that field selectors may name.
                      items:
                        description: >-
                          SelectableField specifies the JSON path of a field that may be used with field
                          selectors.
                        properties:
                          jsonPath:
                            description: >-
                              jsonPath is a simple JSON path which is evaluated against each custom resource
                              to produce a field selector value.
                            type: string
                        required:
                        - jsonPath
                        type: object
                      type: array
                    served:
                      description: Whether the API server offers this version.
                      type: boolean
                    storage:
                      description: Whether objects are stored in this version.
                      type: boolean
                    subresources:
                      description: The subresources to serve.
                      properties:
                        scale:
                          description: >-
                            scale indicates the custom resource should serve a `/scale` subresource that
                            returns an `autoscaling/v1` Scale object.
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
                        status:
                          description: status indicates the custom resource should serve a `/status` subresource.
                          type: object
                      type: object
                  required:
                  - name
                  - served
                  - storage
                  type: object
                type: array
            required:
            - group
            - names
            - scope
            - versions
            type: object
            x-kubernetes-validations:
            - message: an active kind must stay active
              rule: self.state == 'Active' || oldSelf.state != 'Active' || has(self.filter)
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
