# Generated from crates/model/api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: providers.pkg.crossplane.io
spec:
  group: pkg.crossplane.io
  names:
    categories:
    - crossplane
    - pkg
    kind: Provider
    listKind: ProviderList
    plural: providers
    singular: provider
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=='Installed')].status
      name: INSTALLED
      type: string
    - jsonPath: .status.conditions[?(@.type=='Healthy')].status
      name: HEALTHY
      type: string
    - jsonPath: .spec.package
      name: PACKAGE
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: AGE
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: >-
          A Provider installs a package of managed resource kinds, and runs their
          controller.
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
            description: The package to install, how to run it, and which of its APIs to serve.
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
              package:
                description: >-
                  The package's OCI image, with a tag or a digest, such as
                  `registry.example.org/team/name:v1.2.3`.
                type: string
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
              revisionActivationPolicy:
                default: Automatic
                description: "`Automatic` makes each new revision the active one. `Manual` leaves that to you."
                type: string
              revisionHistoryLimit:
                default: 1
                description: How many inactive revisions are kept. With 0, all.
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
            required:
            - package
            type: object
          status:
            default:
              observedGeneration: -1
            description: What is installed.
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
              currentIdentifier:
                description: The image from which that revision was made.
                type: string
              currentRevision:
                description: The name of the newest revision.
                type: string
              observedGeneration:
                description: >-
                  The `metadata.generation` that is installed and healthy. Until one is, an
                  earlier one or -1.
                format: int64
                type: integer
              resolvedPackage:
                description: The image that is pulled, after any ImageConfig has rewritten it.
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
