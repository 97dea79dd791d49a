# Generated from crates/model/api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: admissionrollouts.apiextensions.crossplane.io
spec:
  group: apiextensions.crossplane.io
  names:
    categories:
    - crossplane
    kind: AdmissionRollout
    listKind: AdmissionRolloutList
    plural: admissionrollouts
    singular: admissionrollout
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=='Synced')].status
      name: SYNCED
      type: string
    - jsonPath: .status.conditions[?(@.type=='RolledOut')].status
      name: ROLLEDOUT
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: AGE
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          An AdmissionRollout says which objects Crossplane's admission rules apply to,
          and how strictly. A rule that no AdmissionRollout names is at its default.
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
            description: The rules to stage.
            properties:
              rules:
                default: []
                description: >-
                  One entry for each rule. Of several AdmissionRollouts that name a rule, the
                  first by name has it.
                items:
                  description: How one rule is staged. Any edit of it starts its steps and its counts again.
                  properties:
                    attempt:
                      description: Change this to try the steps again without changing anything else.
                      format: int32
                      type: integer
                    first:
                      description: The objects that are in the cohort at any percentage, by their labels.
                      properties:
                        matchExpressions:
                          description: Requirements that it must all meet.
                          items:
                            description: A requirement on one label.
                            properties:
                              key:
                                description: The label.
                                type: string
                              operator:
                                description: |-
                                  What must hold of it.

                                  - `In`: It has one of the values.
                                  - `NotIn`: It is absent, or has none of the values.
                                  - `Exists`: It is present.
                                  - `DoesNotExist`: It is absent.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: The values for In and NotIn.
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
                          description: Labels that an object must all have.
                          type: object
                      type: object
                    last:
                      description: >-
                        The objects that join the cohort only at 100 per cent, by their labels. This
                        beats `first`.
                      properties:
                        matchExpressions:
                          description: Requirements that it must all meet.
                          items:
                            description: A requirement on one label.
                            properties:
                              key:
                                description: The label.
                                type: string
                              operator:
                                description: |-
                                  What must hold of it.

                                  - `In`: It has one of the values.
                                  - `NotIn`: It is absent, or has none of the values.
                                  - `Exists`: It is present.
                                  - `DoesNotExist`: It is absent.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: The values for In and NotIn.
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
                          description: Labels that an object must all have.
                          type: object
                      type: object
                    maxRefusals:
                      description: >-
                        How many objects a step may refuse. With more among existing objects it is not
                        taken, and with more during its soak it is taken back. The default is 0.
                      format: int32
                      maximum: 100.0
                      minimum: 0.0
                      type: integer
                    mode:
                      description: |-
                        The mode for the cohort. Other objects get Warn if this is Enforce, Off if it is Off, and else Audit.

                        - `Off`: The rule is not evaluated. In YAML this word needs quotes.
                        - `Audit`: The objection is counted.
                        - `Warn`: The client is also warned.
                        - `Enforce`: The write is refused.
                      enum:
                      - "Off"
                      - Audit
                      - Warn
                      - Enforce
                      type: string
                    name:
                      description: |-
                        The rule.

                        - `XRDValidation`: The API server must accept an XRD's CRDs.
                        - `CompositionStructure`: A Composition must be well formed.
                        - `CompositionSchemas`: A Composition's paths and types must fit the kinds that it names.
                        - `AmbiguousSelector`: A Composition's labels must not make a selector that is in use ambiguous.
                        - `XRDDeletion`: An XRD, or one of its CRDs, is not deleted while it has composite resources or claims.
                        - `CompositionDeletion`: A Composition is not deleted while composite resources use it.
                        - `ConfigurationDeletion`: A Configuration is not deleted while its kinds have objects or its Compositions are used.
                        - `ProviderDeletion`: A Provider is not deleted while its kinds have objects.
                        - `ProviderKindDeletion`: A provider's CRD or ManagedResourceDefinition is not deleted while it has objects.
                        - `CompositionRevisionDeletion`: A CompositionRevision is not deleted while composite resources use it.
                        - `CoreKindDeletion`: One of Crossplane's own CRDs is not deleted while its objects would take resources along.
                        - `NamespaceDeletion`: A namespace is not deleted while it has an object that a Usage protects for a reason.
                        - `CompositionRolloutDeletion`: A CompositionRollout is not deleted before it is complete.
                      enum:
                      - XRDValidation
                      - CompositionStructure
                      - CompositionSchemas
                      - AmbiguousSelector
                      - XRDDeletion
                      - CompositionDeletion
                      - ConfigurationDeletion
                      - ProviderDeletion
                      - ProviderKindDeletion
                      - CompositionRevisionDeletion
                      - CoreKindDeletion
                      - NamespaceDeletion
                      - CompositionRolloutDeletion
                      type: string
                    percentage:
                      description: >-
                        The share of objects in the cohort. Raising it only adds objects. The default
                        is 100.
                      format: int32
                      maximum: 100.0
                      minimum: 0.0
                      type: integer
                    steps:
                      description: >-
                        Percentages to go through one after another. Before the first, the cohort is
                        empty. A rule about deletions goes straight to the last.
                      items:
                        description: One step of a rollout.
                        properties:
                          mode:
                            description: |-
                              The mode for the cohort. The default is the rule's.

                              - `Off`: The rule is not evaluated. In YAML this word needs quotes.
                              - `Audit`: The objection is counted.
                              - `Warn`: The client is also warned.
                              - `Enforce`: The write is refused.
                            enum:
                            - "Off"
                            - Audit
                            - Warn
                            - Enforce
                            type: string
                          percentage:
                            description: The share of objects in the cohort.
                            format: int32
                            maximum: 100.0
                            minimum: 0.0
                            type: integer
                          soak:
                            description: How long refusals are watched before the next step, such as `90s` or `1h30m`.
                            pattern: ^([0-9]{1,5}[hms]){1,3}$
                            type: string
                        required:
                        - percentage
                        - soak
                        type: object
                      maxItems: 32
                      type: array
                  required:
                  - name
                  - mode
                  type: object
                  x-kubernetes-validations:
                  - message: give percentage or steps, not both
                    rule: "!has(self.percentage) || !has(self.steps)"
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
            type: object
          status:
            description: How far each rule has come, and what all replicas have seen.
            properties:
              conditions:
                description: "`Synced` says whether the rules are staged as asked, and `RolledOut` whether every step has been taken."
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
              countedReports:
                description: The replicas' reports that are in the counts, and are yet to be deleted.
                items:
                  type: string
                type: array
              rules:
                description: The rules that this AdmissionRollout has.
                items:
                  description: The progress of one rule.
                  properties:
                    digest:
                      description: A digest of the entry in `spec` that this is about.
                      type: string
                    message:
                      description: Why the rollout does not go on.
                      type: string
                    mode:
                      description: |-
                        The mode for the cohort.

                        - `Off`: The rule is not evaluated. In YAML this word needs quotes.
                        - `Audit`: The objection is counted.
                        - `Warn`: The client is also warned.
                        - `Enforce`: The write is refused.
                      enum:
                      - "Off"
                      - Audit
                      - Warn
                      - Enforce
                      type: string
                    name:
                      description: |-
                        The rule.

                        - `XRDValidation`: The API server must accept an XRD's CRDs.
                        - `CompositionStructure`: A Composition must be well formed.
                        - `CompositionSchemas`: A Composition's paths and types must fit the kinds that it names.
                        - `AmbiguousSelector`: A Composition's labels must not make a selector that is in use ambiguous.
                        - `XRDDeletion`: An XRD, or one of its CRDs, is not deleted while it has composite resources or claims.
                        - `CompositionDeletion`: A Composition is not deleted while composite resources use it.
                        - `ConfigurationDeletion`: A Configuration is not deleted while its kinds have objects or its Compositions are used.
                        - `ProviderDeletion`: A Provider is not deleted while its kinds have objects.
                        - `ProviderKindDeletion`: A provider's CRD or ManagedResourceDefinition is not deleted while it has objects.
                        - `CompositionRevisionDeletion`: A CompositionRevision is not deleted while composite resources use it.
                        - `CoreKindDeletion`: One of Crossplane's own CRDs is not deleted while its objects would take resources along.
                        - `NamespaceDeletion`: A namespace is not deleted while it has an object that a Usage protects for a reason.
                        - `CompositionRolloutDeletion`: A CompositionRollout is not deleted before it is complete.
                      enum:
                      - XRDValidation
                      - CompositionStructure
                      - CompositionSchemas
                      - AmbiguousSelector
                      - XRDDeletion
                      - CompositionDeletion
                      - ConfigurationDeletion
                      - ProviderDeletion
                      - ProviderKindDeletion
                      - CompositionRevisionDeletion
                      - CoreKindDeletion
                      - NamespaceDeletion
                      - CompositionRolloutDeletion
                      type: string
                    percentage:
                      description: The share of objects in the cohort. It is absent while the cohort is empty.
                      format: int32
                      type: integer
                    phase:
                      description: |-
                        Where the rollout stands.

                        - `Waiting`: The next step waits for a scan, or for existing objects to be mended.
                        - `Soaking`: A step's refusals are being watched.
                        - `SteppedBack`: A step refused too much. Nothing advances until the rule is edited.
                        - `Complete`: No step is left.
                      enum:
                      - Waiting
                      - Soaking
                      - SteppedBack
                      - Complete
                      type: string
                    reviews:
                      default:
                        objections: 0
                        refusals: 0
                        total: 0
                        undecided: 0
                      description: What all replicas have reviewed. Dry runs are left out.
                      properties:
                        examples:
                          description: The latest objections.
                          items:
                            description: What a rule has against an object.
                            properties:
                              message:
                                description: What is wrong.
                                type: string
                              object:
                                description: The object's kind and name.
                                type: string
                            required:
                            - object
                            - message
                            type: object
                          type: array
                        objections:
                          default: 0
                          description: How many the rule objected to, whether or not they were refused.
                          format: int64
                          type: integer
                        refusals:
                          default: 0
                          description: How many of those were refused.
                          format: int64
                          type: integer
                        refusedObjects:
                          description: >-
                            The objects whose writes were refused during this step, up to one more than the
                            highest `maxRefusals`.
                          items:
                            type: string
                          type: array
                        total:
                          default: 0
                          description: How many there were, inside the cohort and outside.
                          format: int64
                          type: integer
                        undecided:
                          default: 0
                          description: In how many the API server kept the rule from being evaluated.
                          format: int64
                          type: integer
                      type: object
                    scan:
                      description: The last look at existing objects. Rules about deletions have none.
                      properties:
                        examples:
                          description: A few of those. The ones that stand in the way of the next step come first.
                          items:
                            description: What a rule has against an object.
                            properties:
                              message:
                                description: What is wrong.
                                type: string
                              object:
                                description: The object's kind and name.
                                type: string
                            required:
                            - object
                            - message
                            type: object
                          type: array
                        objections:
                          description: How many the rule objects to.
                          format: int64
                          type: integer
                        objects:
                          description: How many there are.
                          format: int64
                          type: integer
                        time:
                          description: When they were looked at.
                          format: date-time
                          type: string
                      required:
                      - time
                      - objects
                      - objections
                      type: object
                    since:
                      description: When the step came into force.
                      format: date-time
                      type: string
                    step:
                      description: >-
                        The step in force, from 1. It is 0 before the first, and for a rule without
                        steps.
                      format: int32
                      type: integer
                  required:
                  - name
                  - digest
                  - phase
                  - step
                  - mode
                  - since
                  type: object
                type: array
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
