# Generated from crates/model/api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: environmentconfigs.apiextensions.crossplane.io
spec:
  group: apiextensions.crossplane.io
  names:
    categories:
    - crossplane
    kind: EnvironmentConfig
    listKind: EnvironmentConfigList
    plural: environmentconfigs
    shortNames:
    - envcfg
    singular: environmentconfig
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: AGE
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          An EnvironmentConfig holds data for composition functions to read, such as the
          network of an environment. Nothing else acts on it.
        properties:
          apiVersion:
            description: The group and version of this object's kind.
            type: string
          data:
            additionalProperties:
              x-kubernetes-preserve-unknown-fields: true
            description: Any keys, with values of any type.
            type: object
          kind:
            description: This object's kind.
            type: string
          metadata:
            type: object
        type: object
    served: true
    storage: false
    subresources: {}
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: AGE
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: >-
          An EnvironmentConfig holds data for composition functions to read, such as the
          network of an environment. Nothing else acts on it.
        properties:
          apiVersion:
            description: The group and version of this object's kind.
            type: string
          data:
            additionalProperties:
              x-kubernetes-preserve-unknown-fields: true
            description: Any keys, with values of any type.
            type: object
          kind:
            description: This object's kind.
            type: string
          metadata:
            type: object
        type: object
    served: true
    storage: true
    subresources: {}
