# Generated from crates/model/api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: storeconfigs.secrets.crossplane.io
spec:
  group: secrets.crossplane.io
  names:
    categories:
    - crossplane
    - store
    kind: StoreConfig
    listKind: StoreConfigList
    plural: storeconfigs
    singular: storeconfig
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: AGE
      type: date
    - jsonPath: .spec.type
      name: TYPE
      type: string
    - jsonPath: .spec.defaultScope
      name: DEFAULT-SCOPE
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          A StoreConfig describes a secret store, which `publishConnectionDetailsTo` can
          name.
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
            description: The store, and how to reach it.
            properties:
              defaultScope:
                description: >-
                  Where the details of cluster-scoped objects go. In a Kubernetes store, a
                  namespace. In Vault, a parent path.
                type: string
              kubernetes:
                description: Settings for type `Kubernetes`. If unset, the store is this cluster.
                properties:
                  auth:
                    description: Where to find its kubeconfig.
                    properties:
                      env:
                        description: The environment variable that holds it.
                        properties:
                          name:
                            description: The variable's name.
                            type: string
                        required:
                        - name
                        type: object
                      fs:
                        description: The file that holds it.
                        properties:
                          path:
                            description: The file's path.
                            type: string
                        required:
                        - path
                        type: object
                      secretRef:
                        description: The Secret key that holds it.
                        properties:
                          key:
                            description: The key.
                            type: string
                          name:
                            description: The Secret's name.
                            type: string
                          namespace:
                            description: The Secret's namespace.
                            type: string
                        required:
                        - name
                        - namespace
                        - key
                        type: object
                      source:
                        description: |-
                          Which of the other fields says where it is.

                          - `None`: There are none.
                          - `Secret`: The Secret in `secretRef`.
                          - `Environment`: The variable in `env`.
                          - `Filesystem`: The file in `fs`.
                        enum:
                        - None
                        - Secret
                        - Environment
                        - Filesystem
                        type: string
                    required:
                    - source
                    type: object
                required:
                - auth
                type: object
              plugin:
                description: Settings for type `Plugin`.
                properties:
                  configRef:
                    description: The object that holds the plugin's own settings.
                    properties:
                      apiVersion:
                        description: The object's group and version.
                        type: string
                      kind:
                        description: The object's kind.
                        type: string
                      name:
                        description: The object's name.
                        type: string
                    required:
                    - apiVersion
                    - kind
                    - name
                    type: object
                  endpoint:
                    description: The plugin's host and port.
                    type: string
                type: object
              type:
                default: Kubernetes
                description: |-
                  The sort of store.

                  - `Kubernetes`: The Secrets of a cluster.
                  - `Vault`: A KV secrets engine of Vault.
                  - `Plugin`: A gRPC server that speaks for the store.
                enum:
                - Kubernetes
                - Vault
                - Plugin
                type: string
              vault:
                description: Settings for type `Vault`.
                properties:
                  auth:
                    description: How to log in.
                    properties:
                      kubernetes:
                        description: Settings for method `Kubernetes`.
                        properties:
                          mountPath:
                            description: Where the auth method is mounted. If unset, `kubernetes`.
                            type: string
                          role:
                            description: The role in Vault that the service account is bound to.
                            type: string
                          serviceAccountTokenSource:
                            description: Where the service account's token is. If unset, it is that of Crossplane's pod.
                            properties:
                              env:
                                description: The environment variable that holds it.
                                properties:
                                  name:
                                    description: The variable's name.
                                    type: string
                                required:
                                - name
                                type: object
                              fs:
                                description: The file that holds it.
                                properties:
                                  path:
                                    description: The file's path.
                                    type: string
                                required:
                                - path
                                type: object
                              secretRef:
                                description: The Secret key that holds it.
                                properties:
                                  key:
                                    description: The key.
                                    type: string
                                  name:
                                    description: The Secret's name.
                                    type: string
                                  namespace:
                                    description: The Secret's namespace.
                                    type: string
                                required:
                                - name
                                - namespace
                                - key
                                type: object
                              source:
                                description: |-
                                  Which of the other fields says where it is.

                                  - `None`: There are none.
                                  - `Secret`: The Secret in `secretRef`.
                                  - `Environment`: The variable in `env`.
                                  - `Filesystem`: The file in `fs`.
                                enum:
                                - None
                                - Secret
                                - Environment
                                - Filesystem
                                type: string
                            required:
                            - source
                            type: object
                        required:
                        - role
                        type: object
                      method:
                        description: |-
                          Which of the other fields applies.

                          - `Token`: With a token of Vault's.
                          - `Kubernetes`: With a service account's token.
                        enum:
                        - Token
                        - Kubernetes
                        type: string
                      token:
                        description: "For method `Token`: where the token is."
                        properties:
                          env:
                            description: The environment variable that holds it.
                            properties:
                              name:
                                description: The variable's name.
                                type: string
                            required:
                            - name
                            type: object
                          fs:
                            description: The file that holds it.
                            properties:
                              path:
                                description: The file's path.
                                type: string
                            required:
                            - path
                            type: object
                          secretRef:
                            description: The Secret key that holds it.
                            properties:
                              key:
                                description: The key.
                                type: string
                              name:
                                description: The Secret's name.
                                type: string
                              namespace:
                                description: The Secret's namespace.
                                type: string
                            required:
                            - name
                            - namespace
                            - key
                            type: object
                          source:
                            description: |-
                              Which of the other fields says where it is.

                              - `None`: There are none.
                              - `Secret`: The Secret in `secretRef`.
                              - `Environment`: The variable in `env`.
                              - `Filesystem`: The file in `fs`.
                            enum:
                            - None
                            - Secret
                            - Environment
                            - Filesystem
                            type: string
                        required:
                        - source
                        type: object
                    required:
                    - method
                    type: object
                  caBundle:
                    description: PEM certificates to trust besides the system's.
                    properties:
                      env:
                        description: The environment variable that holds it.
                        properties:
                          name:
                            description: The variable's name.
                            type: string
                        required:
                        - name
                        type: object
                      fs:
                        description: The file that holds it.
                        properties:
                          path:
                            description: The file's path.
                            type: string
                        required:
                        - path
                        type: object
                      secretRef:
                        description: The Secret key that holds it.
                        properties:
                          key:
                            description: The key.
                            type: string
                          name:
                            description: The Secret's name.
                            type: string
                          namespace:
                            description: The Secret's namespace.
                            type: string
                        required:
                        - name
                        - namespace
                        - key
                        type: object
                      source:
                        description: |-
                          Which of the other fields says where it is.

                          - `None`: There are none.
                          - `Secret`: The Secret in `secretRef`.
                          - `Environment`: The variable in `env`.
                          - `Filesystem`: The file in `fs`.
                        enum:
                        - None
                        - Secret
                        - Environment
                        - Filesystem
                        type: string
                    required:
                    - source
                    type: object
                  mountPath:
                    description: Where the engine is mounted, such as `secret`.
                    type: string
                  namespace:
                    description: The Vault namespace of the engine and of the login.
                    type: string
                  server:
                    description: Vault's URL, such as `https://vault.example.org:8200`.
                    type: string
                  version:
                    default: v2
                    description: |-
                      The engine's version.

                      - `v1`: Plain values.
                      - `v2`: Values with versions and metadata.
                    enum:
                    - v1
                    - v2
                    type: string
                required:
                - server
                - mountPath
                - auth
                type: object
            required:
            - defaultScope
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
