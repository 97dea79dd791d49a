# Generated from crates/model/api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: imageconfigs.pkg.crossplane.io
spec:
  group: pkg.crossplane.io
  names:
    categories:
    - crossplane
    kind: ImageConfig
    listKind: ImageConfigList
    plural: imageconfigs
    singular: imageconfig
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: AGE
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: >-
          An ImageConfig says how the package images that it matches are pulled, verified
          and run.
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
            description: The images to match, and the settings for them.
            properties:
              matchImages:
                description: >-
                  The images that this applies to. Where several ImageConfigs match, the longest
                  prefix wins.
                items:
                  description: A set of images.
                  properties:
                    prefix:
                      description: The start of an image's name, such as `registry.example.org/team/`.
                      type: string
                    type:
                      default: Prefix
                      description: |-
                        How names are compared.

                        - `Prefix`: The name starts with `prefix`.
                      enum:
                      - Prefix
                      type: string
                  required:
                  - prefix
                  type: object
                type: array
                x-kubernetes-validations:
                - message: needs at least one entry
                  rule: size(self) > 0
              registry:
                description: How to reach the registry.
                properties:
                  authentication:
                    description: How to log in.
                    properties:
                      pullSecretRef:
                        description: The image pull Secret, in Crossplane's namespace.
                        properties:
                          name:
                            default: ""
                            description: Name of the referent.
                            type: string
                        type: object
                        x-kubernetes-map-type: atomic
                    required:
                    - pullSecretRef
                    type: object
                type: object
              rewriteImage:
                description: Pulls the images from somewhere else, such as a mirror.
                properties:
                  prefix:
                    description: The text that replaces the longest matching prefix.
                    type: string
                required:
                - prefix
                type: object
              runtime:
                description: How to run the packages.
                properties:
                  configRef:
                    description: The DeploymentRuntimeConfig to use instead of the one that the package names.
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
                type: object
              verification:
                description: The signatures that the images must have.
                properties:
                  cosign:
                    description: Settings for `Cosign`.
                    properties:
                      authorities:
                        description: Who may have signed. One of them is enough.
                        items:
                          description: A trusted signer.
                          properties:
                            attestations:
                              description: Signed statements to look for, instead of a signature of the image.
                              items:
                                description: A signed statement about an image.
                                properties:
                                  name:
                                    description: A name for use in messages.
                                    type: string
                                  predicateType:
                                    description: The type of statement, such as `spdxjson`.
                                    type: string
                                required:
                                - name
                                - predicateType
                                type: object
                              type: array
                            key:
                              description: Trusts what a public key verifies.
                              properties:
                                hashAlgorithm:
                                  default: sha256
                                  description: The hash that was signed.
                                  type: string
                                secretRef:
                                  description: Where the key is, in PEM form.
                                  properties:
                                    key:
                                      description: The key.
                                      type: string
                                    name:
                                      description: The Secret's name.
                                      type: string
                                  required:
                                  - name
                                  - key
                                  type: object
                              required:
                              - secretRef
                              - hashAlgorithm
                              type: object
                            keyless:
                              description: Trusts certificates that were issued to certain identities.
                              properties:
                                identities:
                                  description: The identities to trust.
                                  items:
                                    description: Whom a certificate names, and who vouched for them.
                                    properties:
                                      issuer:
                                        description: The OIDC issuer.
                                        type: string
                                      issuerRegExp:
                                        description: A regular expression for the issuer.
                                        type: string
                                      subject:
                                        description: The subject, such as an email address or a workflow's URL.
                                        type: string
                                      subjectRegExp:
                                        description: A regular expression for the subject.
                                        type: string
                                    type: object
                                  type: array
                                insecureIgnoreSCT:
                                  description: Whether to accept a certificate without proof that it is in a transparency log.
                                  type: boolean
                              required:
                              - identities
                              type: object
                            name:
                              description: A name for use in messages.
                              type: string
                          required:
                          - name
                          type: object
                        type: array
                    required:
                    - authorities
                    type: object
                  provider:
                    description: |-
                      The scheme of the signatures.

                      - `Cosign`: Sigstore's.
                    enum:
                    - Cosign
                    type: string
                required:
                - provider
                type: object
            required:
            - matchImages
            type: object
        type: object
    served: true
    storage: true
    subresources: {}
