# Generated from crates/model/api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: functions.pkg.crossplane.io
spec:
  group: pkg.crossplane.io
  names:
    categories:
    - crossplane
    - pkg
    kind: Function
    listKind: FunctionList
    plural: functions
    singular: function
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
        description: A Function installs and runs a package that pipelines can call.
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
            description: The package to install, if any, and how to run it.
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
              ignoreCrossplaneConstraints:
                default: false
                description: >-
                  Whether to install the package even if it asks for another version of
                  Crossplane.
                type: boolean
              package:
                description: >-
                  The package's OCI image, with a tag or a digest, such as
                  `registry.example.org/team/name:v1.2.3`. Without it, the Function only lists the revisions that
                  pipeline steps have pinned by digest.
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
            type: object
          status:
            default:
              observedGeneration: -1
            description: What is installed.
            properties:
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
              externalRevisionRefs:
                description: >-
                  The revisions that pipeline steps have pinned by digest. The Function does not
                  control them.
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
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: A Function installs and runs a package that pipelines can call.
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
            description: The package to install, if any, and how to run it.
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
              ignoreCrossplaneConstraints:
                default: false
                description: >-
                  Whether to install the package even if it asks for another version of
                  Crossplane.
                type: boolean
              package:
                description: >-
                  The package's OCI image, with a tag or a digest, such as
                  `registry.example.org/team/name:v1.2.3`. Without it, the Function only lists the revisions that
                  pipeline steps have pinned by digest.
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
            type: object
          status:
            default:
              observedGeneration: -1
            description: What is installed.
            properties:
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
              externalRevisionRefs:
                description: >-
                  The revisions that pipeline steps have pinned by digest. The Function does not
                  control them.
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
    storage: false
    subresources:
      status: {}
