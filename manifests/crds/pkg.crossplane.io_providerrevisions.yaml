# Generated from crates/model/api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: providerrevisions.pkg.crossplane.io
spec:
  group: pkg.crossplane.io
  names:
    categories:
    - crossplane
    - pkgrev
    kind: ProviderRevision
    listKind: ProviderRevisionList
    plural: providerrevisions
    singular: providerrevision
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=='RevisionHealthy')].status
      name: HEALTHY
      type: string
    - jsonPath: .status.conditions[?(@.type=='RuntimeHealthy')].status
      name: RUNTIME-HEALTHY
      type: string
    - jsonPath: .status.conditions[?(@.type=='RuntimeActive')].status
      name: RUNTIME-ACTIVE
      type: string
    - jsonPath: .spec.image
      name: IMAGE
      type: string
    - jsonPath: .spec.desiredState
      name: STATE
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: AGE
      type: date
    - jsonPath: .spec.revision
      name: REVISION
      priority: 1
      type: string
    - jsonPath: .status.foundDependencies
      name: DEP-FOUND
      priority: 1
      type: string
    - jsonPath: .status.installedDependencies
      name: DEP-INSTALLED
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: A ProviderRevision is one version of a Provider. Crossplane creates revisions.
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
            description: One version of a provider, how to run it, and which of its APIs to serve.
            properties:
              commonAnnotations:
                additionalProperties:
                  type: string
                description: Annotations for every object that the package installs.
                type: object
              commonLabels:
                additionalProperties:
                  type: string
                description: Labels for every object that the package installs.
                type: object
              controllerConfigRef:
                description: The ControllerConfig to apply on top of it. Prefer `runtimeConfigRef` alone.
                properties:
                  name:
                    description: The object's name.
                    type: string
                required:
                - name
                type: object
              desiredState:
                description: "`Active` if this revision controls the package's objects, else `Inactive`."
                type: string
              excludedAPIs:
                description: The APIs to leave out, although they are included or activated.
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
              ignoreCrossplaneConstraints:
                default: false
                description: >-
                  Whether to install the package even if it asks for another version of
                  Crossplane.
                type: boolean
              image:
                description: The package's OCI image.
                type: string
              includedAPIs:
                description: >-
                  The APIs to install. Activation policies add nothing to them. It must not be
                  empty.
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
              packagePullPolicy:
                default: IfNotPresent
                description: "When to ask the registry: `IfNotPresent`, `Always` or `Never`."
                type: string
              packagePullSecrets:
                description: Secrets in Crossplane's namespace that hold credentials for the registry.
                items:
                  description: >-
                    LocalObjectReference contains enough information to let you locate the
                    referenced object inside the same namespace.
                  properties:
                    name:
                      default: ""
                      description: Name of the referent.
                      type: string
                  type: object
                  x-kubernetes-map-type: atomic
                type: array
              revision:
                description: The position in the package's history. The highest is the newest.
                format: int64
                type: integer
              runtimeConfigRef:
                default:
                  name: default
                description: >-
                  The DeploymentRuntimeConfig that shapes the package's Deployment, Service and
                  ServiceAccount.
                properties:
                  apiVersion:
                    default: pkg.crossplane.io/v1beta1
                    description: The object's group and version.
                    type: string
                  kind:
                    default: DeploymentRuntimeConfig
                    description: The object's kind.
                    type: string
                  name:
                    description: The object's name.
                    type: string
                required:
                - name
                type: object
              skipDependencyResolution:
                default: false
                description: Whether to install the package without the packages that it depends on.
                type: boolean
              tlsClientSecretName:
                description: The Secret with the certificate that the package presents as a client.
                type: string
              tlsServerSecretName:
                description: The Secret with the certificate that the package serves.
                type: string
            required:
            - desiredState
            - image
            - revision
            type: object
          status:
            description: What the revision has installed and runs.
            properties:
              apis:
                description: What has become of its APIs, if it has a list of them.
                properties:
                  filteredOut:
                    description: How many the lists leave out, and are gone or stubs.
                    format: int64
                    type: integer
                  installed:
                    description: How many are installed because they are wanted.
                    format: int64
                    type: integer
                  keptInUse:
                    description: >-
                      How many the lists leave out, and stay because they have objects or a
                      Configuration needs them.
                    format: int64
                    type: integer
                  removing:
                    description: How many are sealed, and about to go.
                    format: int64
                    type: integer
                  unmatchedPatterns:
                    description: The patterns that match none of the provider's APIs, each with its position.
                    items:
                      type: string
                    type: array
                required:
                - installed
                - filteredOut
                - keptInUse
                - removing
                type: object
              appliedImageConfigRefs:
                description: The ImageConfigs that had an effect.
                items:
                  description: An ImageConfig that had an effect on a package.
                  properties:
                    name:
                      description: The ImageConfig's name.
                      type: string
                    reason:
                      description: The effect, such as `RewriteImage`.
                      type: string
                  required:
                  - name
                  - reason
                  type: object
                type: array
              capabilities:
                description: What the package says that it can do, such as `composition`.
                items:
                  type: string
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
              foundDependencies:
                description: How many packages it depends on, directly or not.
                format: int64
                type: integer
              installedDependencies:
                description: How many of those are installed.
                format: int64
                type: integer
              invalidDependencies:
                description: How many of those are installed in a version that does not fit.
                format: int64
                type: integer
              objectRefs:
                description: The objects that came from the package.
                items:
                  description: An object that came from a package.
                  properties:
                    apiVersion:
                      description: The object's group and version.
                      type: string
                    filteredOut:
                      description: >-
                        Whether it defines a kind that is left out and has no CRD, for which no role
                        has a rule.
                      type: boolean
                    kind:
                      description: The object's kind.
                      type: string
                    name:
                      description: The object's name.
                      type: string
                    uid:
                      description: The object's UID.
                      type: string
                  required:
                  - apiVersion
                  - kind
                  - name
                  type: object
                type: array
              permissionRequests:
                description: The extra permissions that the package asks for, as Crossplane 1 records them.
                items:
                  description: >-
                    PolicyRule holds information that describes a policy rule, but does not contain
                    information about who the rule applies to or which namespace the rule applies to.
                  properties:
                    apiGroups:
                      description: APIGroups is the name of the APIGroup that contains the resources.
                      items:
                        type: string
                      type: array
                    nonResourceURLs:
                      description: NonResourceURLs is a set of partial urls that a user should have access to.
                      items:
                        type: string
                      type: array
                    resourceNames:
                      description: ResourceNames is an optional white list of names that the rule applies to.
                      items:
                        type: string
                      type: array
                    resources:
                      description: Resources is a list of resources this rule applies to.
                      items:
                        type: string
                      type: array
                    verbs:
                      description: >-
                        Verbs is a list of Verbs that apply to ALL the ResourceKinds contained in this
                        rule.
                      items:
                        type: string
                      type: array
                  required:
                  - verbs
                  type: object
                type: array
              resolvedImage:
                description: The image that is pulled, after any ImageConfig has rewritten it.
                type: string
              tlsClientSecretName:
                description: The Secret with the certificate that the package presents as a client.
                type: string
              tlsServerSecretName:
                description: The Secret with the certificate that the package serves.
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
