# Generated from crates/model/api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: compositionrollouts.apiextensions.crossplane.io
spec:
  group: apiextensions.crossplane.io
  names:
    categories:
    - crossplane
    kind: CompositionRollout
    listKind: CompositionRolloutList
    plural: compositionrollouts
    singular: compositionrollout
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.compositionRef.name
      name: COMPOSITION
      type: string
    - jsonPath: .status.phase
      name: PHASE
      type: string
    - jsonPath: .status.step
      name: STEP
      type: integer
    - jsonPath: .status.counts.updated
      name: UPDATED
      type: integer
    - jsonPath: .status.counts.total
      name: TOTAL
      type: integer
    - jsonPath: .status.conditions[?(@.type=='Synced')].status
      name: SYNCED
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: AGE
      type: date
    - jsonPath: .status.stableRevision
      name: STABLE
      priority: 1
      type: string
    - jsonPath: .status.candidateRevision
      name: CANDIDATE
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          A CompositionRollout moves the composite resources of one Composition to each
          new revision in steps, and stops when those that have moved do not become healthy.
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
            description: How each new revision is rolled out.
            properties:
              attempt:
                description: Change this to try a halted or rolled-back revision again, from the first step.
                format: int32
                type: integer
              compositionRef:
                description: The Composition. It can have one CompositionRollout.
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
              deadline:
                description: >-
                  How long one composite resource may take to be healthy again. The default is
                  `30m`.
                pattern: ^([0-9]{1,5}[hms]){1,3}$
                type: string
              first:
                description: The composite resources that move before the others, by their labels.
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
                  The composite resources that move after the others, by their labels. This beats
                  `first`.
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
              maxFailures:
                description: >-
                  How many composite resources may be past the deadline before the rollout stops.
                  The default is 0.
                format: int32
                maximum: 500.0
                minimum: 0.0
                type: integer
              maxInFlight:
                description: >-
                  How many composite resources may be on their way to health at once. The default
                  is 20.
                format: int32
                maximum: 500.0
                minimum: 1.0
                type: integer
              onFailure:
                description: |-
                  What follows when more have failed. The default is `Halt`.

                  - `Halt`: Each stays on the revision that it has.
                  - `Rollback`: Those that have moved go back to the stable revision.
                enum:
                - Halt
                - Rollback
                type: string
              steps:
                description: The steps, whose percentages rise to 100.
                items:
                  description: One step of a rollout.
                  properties:
                    approval:
                      description: |-
                        Whether a person must approve this step before it begins. The default is `None`.

                        - `None`: It begins by itself.
                        - `Required`: It begins once the annotation `crossplane.io/approve` lists `REVISION/STEP`.
                      enum:
                      - None
                      - Required
                      type: string
                    percentage:
                      description: >-
                        The share of the composite resources that has the new revision after this step,
                        rounded up.
                      format: int32
                      maximum: 100.0
                      minimum: 1.0
                      type: integer
                    soak:
                      description: >-
                        How long they are watched once they are healthy, such as `15m` or `1h30m`. The
                        default is `0s`.
                      pattern: ^([0-9]{1,5}[hms]){1,3}$
                      type: string
                  required:
                  - percentage
                  type: object
                maxItems: 32
                minItems: 1
                type: array
                x-kubernetes-validations:
                - message: each step's percentage must be higher than the one before
                  rule: >-
                    self.map(it, it.percentage).isSorted() && self.all(a, self.exists_one(b,
                    b.percentage == a.percentage))
                - message: the last step's percentage must be 100
                  rule: self.exists(it, it.percentage == 100)
            required:
            - compositionRef
            - steps
            type: object
          status:
            description: How far the newest revision has come.
            properties:
              attempt:
                description: The `spec.attempt` that this describes.
                format: int32
                type: integer
              candidateRevision:
                description: >-
                  The Composition's newest revision. It is the stable one when the rollout is
                  complete.
                type: string
              conditions:
                description: "`Ready` is true when the rollout is complete. `Synced` is false when it cannot go on, and `Stalled` is true when it has stopped."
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
              counts:
                default:
                  failed: 0
                  healthy: 0
                  paused: 0
                  pinned: 0
                  total: 0
                  unhealthyBefore: 0
                  updated: 0
                description: The Composition's composite resources.
                properties:
                  failed:
                    default: 0
                    description: Those that are past the deadline.
                    format: int64
                    type: integer
                  healthy:
                    default: 0
                    description: The updated ones that are healthy.
                    format: int64
                    type: integer
                  paused:
                    default: 0
                    description: Those that are left alone, since they are paused.
                    format: int64
                    type: integer
                  pinned:
                    default: 0
                    description: >-
                      Those that are left alone, since their update policy or their revision selector
                      keeps them from the candidate.
                    format: int64
                    type: integer
                  total:
                    default: 0
                    description: Those that follow the rollout.
                    format: int64
                    type: integer
                  unhealthyBefore:
                    default: 0
                    description: The other updated ones that were not healthy before, and count neither way.
                    format: int64
                    type: integer
                  updated:
                    default: 0
                    description: Those of them that have the candidate.
                    format: int64
                    type: integer
                type: object
              failures:
                description: The first few failures.
                items:
                  description: A composite resource that the candidate has failed for.
                  properties:
                    cause:
                      description: What is wrong.
                      type: string
                    composite:
                      description: Its name, after its namespace and a slash if it has one.
                      type: string
                  required:
                  - composite
                  - cause
                  type: object
                type: array
              inFlight:
                description: >-
                  The composite resources that have been given the candidate, and are not healthy
                  with it.
                items:
                  description: A composite resource that the rollout waits for.
                  properties:
                    composite:
                      description: Its name, after its namespace and a slash if it has one.
                      type: string
                    relapsed:
                      description: Whether it has been healthy with the candidate, and no longer is.
                      type: boolean
                    since:
                      description: When its deadline began to run.
                      format: date-time
                      type: string
                  required:
                  - composite
                  - since
                  type: object
                type: array
              message:
                description: The same for a person.
                type: string
              observedGeneration:
                description: The `metadata.generation` that this describes.
                format: int64
                type: integer
              percentage:
                default: 0
                description: That step's percentage.
                format: int32
                type: integer
              phase:
                description: |-
                  Where the rollout stands. Until there is one, no composite resource moves.

                  - `Progressing`: Composite resources are moving to the candidate.
                  - `Soaking`: A step's composite resources have moved, and are being watched.
                  - `AwaitingApproval`: The next step waits for a person.
                  - `Halted`: The candidate has failed, and each composite resource stays on the revision that it has.
                  - `RolledBack`: The candidate has failed or was undone, and composite resources go back to the stable revision.
                  - `Complete`: The newest revision is the stable one.
                enum:
                - Progressing
                - Soaking
                - AwaitingApproval
                - Halted
                - RolledBack
                - Complete
                type: string
              soakEndsAt:
                description: When the step's soak ends, once it has begun.
                format: date-time
                type: string
              stableRevision:
                description: The last revision that was rolled out to the end.
                type: string
              startedAt:
                description: >-
                  When the candidate's rollout began. Composite resources from after that wait
                  for the last step.
                format: date-time
                type: string
              step:
                default: 0
                description: The last step that has begun, from 1. It is 0 before the first.
                format: int32
                type: integer
              withheldRevisions:
                description: >-
                  Earlier candidates that were not rolled out to the end. No further composite
                  resource gets one.
                items:
                  type: string
                type: array
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
