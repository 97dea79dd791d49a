# Generated from crates/model/api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: controllerconfigs.pkg.crossplane.io
spec:
  group: pkg.crossplane.io
  names:
    kind: ControllerConfig
    listKind: ControllerConfigList
    plural: controllerconfigs
    singular: controllerconfig
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: AGE
      type: date
    deprecated: true
    deprecationWarning: ControllerConfig is deprecated; use DeploymentRuntimeConfig
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          A ControllerConfig changes the Deployment of a provider or a function. New
          manifests should use a DeploymentRuntimeConfig.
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
            description: >-
              Changes to a package's pods. Each field means what it does in a pod or a
              container.
            properties:
              affinity:
                description: Where the pods should run.
                properties:
                  nodeAffinity:
                    description: Describes node affinity scheduling rules for the pod.
                    properties:
                      preferredDuringSchedulingIgnoredDuringExecution:
                        description: >-
                          The scheduler will prefer to schedule pods to nodes that satisfy the affinity
                          expressions specified by this field, but it may choose a node that violates one or
                          more of the expressions.
                        items:
                          description: >-
                            An empty preferred scheduling term matches all objects with implicit weight 0
                            (i.e. it's a no-op).
                          properties:
                            preference:
                              description: A node selector term, associated with the corresponding weight.
                              properties:
                                matchExpressions:
                                  description: A list of node selector requirements by node's labels.
                                  items:
                                    description: >-
                                      A node selector requirement is a selector that contains values, a key, and an
                                      operator that relates the key and values.
                                    properties:
                                      key:
                                        description: The label key that the selector applies to.
                                        type: string
                                      operator:
                                        description: Represents a key's relationship to a set of values.
                                        type: string
                                      values:
                                        description: An array of string values.
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchFields:
                                  description: A list of node selector requirements by node's fields.
                                  items:
                                    description: >-
                                      A node selector requirement is a selector that contains values, a key, and an
                                      operator that relates the key and values.
                                    properties:
                                      key:
                                        description: The label key that the selector applies to.
                                        type: string
                                      operator:
                                        description: Represents a key's relationship to a set of values.
                                        type: string
                                      values:
                                        description: An array of string values.
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                              type: object
                              x-kubernetes-map-type: atomic
                            weight:
                              description: >-
                                Weight associated with matching the corresponding nodeSelectorTerm, in the
                                range 1-100.
                              format: int32
                              type: integer
                          required:
                          - preference
                          - weight
                          type: object
                        type: array
                      requiredDuringSchedulingIgnoredDuringExecution:
                        description: >-
                          If the affinity requirements specified by this field are not met at scheduling
                          time, the pod will not be scheduled onto the node.
                        properties:
                          nodeSelectorTerms:
                            description: Required.
                            items:
                              description: A null or empty node selector term matches no objects.
                              properties:
                                matchExpressions:
                                  description: A list of node selector requirements by node's labels.
                                  items:
                                    description: >-
                                      A node selector requirement is a selector that contains values, a key, and an
                                      operator that relates the key and values.
                                    properties:
                                      key:
                                        description: The label key that the selector applies to.
                                        type: string
                                      operator:
                                        description: Represents a key's relationship to a set of values.
                                        type: string
                                      values:
                                        description: An array of string values.
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchFields:
                                  description: A list of node selector requirements by node's fields.
                                  items:
                                    description: >-
                                      A node selector requirement is a selector that contains values, a key, and an
                                      operator that relates the key and values.
                                    properties:
                                      key:
                                        description: The label key that the selector applies to.
                                        type: string
                                      operator:
                                        description: Represents a key's relationship to a set of values.
                                        type: string
                                      values:
                                        description: An array of string values.
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                              type: object
                              x-kubernetes-map-type: atomic
                            type: array
                        required:
                        - nodeSelectorTerms
                        type: object
                        x-kubernetes-map-type: atomic
                    type: object
                  podAffinity:
                    description: >-
                      Describes pod affinity scheduling rules (e.g. co-locate this pod in the same
                      node, zone, etc.
                    properties:
                      preferredDuringSchedulingIgnoredDuringExecution:
                        description: >-
                          The scheduler will prefer to schedule pods to nodes that satisfy the affinity
                          expressions specified by this field, but it may choose a node that violates one or
                          more of the expressions.
                        items:
                          description: >-
                            The weights of all of the matched WeightedPodAffinityTerm fields are added
                            per-node to find the most preferred node(s)
                          properties:
                            podAffinityTerm:
                              description: Required.
                              properties:
                                labelSelector:
                                  description: A label query over a set of resources, in this case pods.
                                  properties:
                                    matchExpressions:
                                      description: matchExpressions is a list of label selector requirements.
                                      items:
                                        description: >-
                                          A label selector requirement is a selector that contains values, a key, and an
                                          operator that relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that the selector applies to.
                                            type: string
                                          operator:
                                            description: operator represents a key's relationship to a set of values.
                                            type: string
                                          values:
                                            description: values is an array of string values.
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
                                      description: matchLabels is a map of {key,value} pairs.
                                      type: object
                                  type: object
                                  x-kubernetes-map-type: atomic
                                matchLabelKeys:
                                  description: >-
                                    MatchLabelKeys is a set of pod label keys to select which pods will be taken
                                    into consideration.
                                  items:
                                    type: string
                                  type: array
                                mismatchLabelKeys:
                                  description: >-
                                    MismatchLabelKeys is a set of pod label keys to select which pods will be taken
                                    into consideration.
                                  items:
                                    type: string
                                  type: array
                                namespaceSelector:
                                  description: A label query over the set of namespaces that the term applies to.
                                  properties:
                                    matchExpressions:
                                      description: matchExpressions is a list of label selector requirements.
                                      items:
                                        description: >-
                                          A label selector requirement is a selector that contains values, a key, and an
                                          operator that relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that the selector applies to.
                                            type: string
                                          operator:
                                            description: operator represents a key's relationship to a set of values.
                                            type: string
                                          values:
                                            description: values is an array of string values.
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
                                      description: matchLabels is a map of {key,value} pairs.
                                      type: object
                                  type: object
                                  x-kubernetes-map-type: atomic
                                namespaces:
                                  description: namespaces specifies a static list of namespace names that the term applies to.
                                  items:
                                    type: string
                                  type: array
                                topologyKey:
                                  description: >-
                                    This pod should be co-located (affinity) or not co-located (anti-affinity) with
                                    the pods matching the labelSelector in the specified namespaces, where
                                    co-located is defined as running on a node whose value of the label with key topologyKey
                                    matches that of any node on which any of the selected pods is running.
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            weight:
                              description: >-
                                weight associated with matching the corresponding podAffinityTerm, in the range
                                1-100.
                              format: int32
                              type: integer
                          required:
                          - podAffinityTerm
                          - weight
                          type: object
                        type: array
                      requiredDuringSchedulingIgnoredDuringExecution:
                        description: >-
                          If the affinity requirements specified by this field are not met at scheduling
                          time, the pod will not be scheduled onto the node.
                        items:
                          description: >-
                            Defines a set of pods (namely those matching the labelSelector relative to the
                            given namespace(s)) that this pod should be co-located (affinity) or not
                            co-located (anti-affinity) with, where co-located is defined as running on a node whose
                            value of the label with key <topologyKey> matches that of any node on which a pod
                            of the set of pods is running
                          properties:
                            labelSelector:
                              description: A label query over a set of resources, in this case pods.
                              properties:
                                matchExpressions:
                                  description: matchExpressions is a list of label selector requirements.
                                  items:
                                    description: >-
                                      A label selector requirement is a selector that contains values, a key, and an
                                      operator that relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the selector applies to.
                                        type: string
                                      operator:
                                        description: operator represents a key's relationship to a set of values.
                                        type: string
                                      values:
                                        description: values is an array of string values.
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
                                  description: matchLabels is a map of {key,value} pairs.
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                            matchLabelKeys:
                              description: >-
                                MatchLabelKeys is a set of pod label keys to select which pods will be taken
                                into consideration.
                              items:
                                type: string
                              type: array
                            mismatchLabelKeys:
                              description: >-
                                MismatchLabelKeys is a set of pod label keys to select which pods will be taken
                                into consideration.
                              items:
                                type: string
                              type: array
                            namespaceSelector:
                              description: A label query over the set of namespaces that the term applies to.
                              properties:
                                matchExpressions:
                                  description: matchExpressions is a list of label selector requirements.
                                  items:
                                    description: >-
                                      A label selector requirement is a selector that contains values, a key, and an
                                      operator that relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the selector applies to.
                                        type: string
                                      operator:
                                        description: operator represents a key's relationship to a set of values.
                                        type: string
                                      values:
                                        description: values is an array of string values.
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
                                  description: matchLabels is a map of {key,value} pairs.
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                            namespaces:
                              description: namespaces specifies a static list of namespace names that the term applies to.
                              items:
                                type: string
                              type: array
                            topologyKey:
                              description: >-
                                This pod should be co-located (affinity) or not co-located (anti-affinity) with
                                the pods matching the labelSelector in the specified namespaces, where
                                co-located is defined as running on a node whose value of the label with key topologyKey
                                matches that of any node on which any of the selected pods is running.
                              type: string
                          required:
                          - topologyKey
                          type: object
                        type: array
                    type: object
                  podAntiAffinity:
                    description: >-
                      Describes pod anti-affinity scheduling rules (e.g. avoid putting this pod in
                      the same node, zone, etc.
                    properties:
                      preferredDuringSchedulingIgnoredDuringExecution:
                        description: >-
                          The scheduler will prefer to schedule pods to nodes that satisfy the
                          anti-affinity expressions specified by this field, but it may choose a node that violates
                          one or more of the expressions.
                        items:
                          description: >-
                            The weights of all of the matched WeightedPodAffinityTerm fields are added
                            per-node to find the most preferred node(s)
                          properties:
                            podAffinityTerm:
                              description: Required.
                              properties:
                                labelSelector:
                                  description: A label query over a set of resources, in this case pods.
                                  properties:
                                    matchExpressions:
                                      description: matchExpressions is a list of label selector requirements.
                                      items:
                                        description: >-
                                          A label selector requirement is a selector that contains values, a key, and an
                                          operator that relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that the selector applies to.
                                            type: string
                                          operator:
                                            description: operator represents a key's relationship to a set of values.
                                            type: string
                                          values:
                                            description: values is an array of string values.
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
                                      description: matchLabels is a map of {key,value} pairs.
                                      type: object
                                  type: object
                                  x-kubernetes-map-type: atomic
                                matchLabelKeys:
                                  description: >-
                                    MatchLabelKeys is a set of pod label keys to select which pods will be taken
                                    into consideration.
                                  items:
                                    type: string
                                  type: array
                                mismatchLabelKeys:
                                  description: >-
                                    MismatchLabelKeys is a set of pod label keys to select which pods will be taken
                                    into consideration.
                                  items:
                                    type: string
                                  type: array
                                namespaceSelector:
                                  description: A label query over the set of namespaces that the term applies to.
                                  properties:
                                    matchExpressions:
                                      description: matchExpressions is a list of label selector requirements.
                                      items:
                                        description: >-
                                          A label selector requirement is a selector that contains values, a key, and an
                                          operator that relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that the selector applies to.
                                            type: string
                                          operator:
                                            description: operator represents a key's relationship to a set of values.
                                            type: string
                                          values:
                                            description: values is an array of string values.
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
                                      description: matchLabels is a map of {key,value} pairs.
                                      type: object
                                  type: object
                                  x-kubernetes-map-type: atomic
                                namespaces:
                                  description: namespaces specifies a static list of namespace names that the term applies to.
                                  items:
                                    type: string
                                  type: array
                                topologyKey:
                                  description: >-
                                    This pod should be co-located (affinity) or not co-located (anti-affinity) with
                                    the pods matching the labelSelector in the specified namespaces, where
                                    co-located is defined as running on a node whose value of the label with key topologyKey
                                    matches that of any node on which any of the selected pods is running.
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            weight:
                              description: >-
                                weight associated with matching the corresponding podAffinityTerm, in the range
                                1-100.
                              format: int32
                              type: integer
                          required:
                          - podAffinityTerm
                          - weight
                          type: object
                        type: array
                      requiredDuringSchedulingIgnoredDuringExecution:
                        description: >-
                          If the anti-affinity requirements specified by this field are not met at
                          scheduling time, the pod will not be scheduled onto the node.
                        items:
                          description: >-
                            Defines a set of pods (namely those matching the labelSelector relative to the
                            given namespace(s)) that this pod should be co-located (affinity) or not
                            co-located (anti-affinity) with, where co-located is defined as running on a node whose
                            value of the label with key <topologyKey> matches that of any node on which a pod
                            of the set of pods is running
                          properties:
                            labelSelector:
                              description: A label query over a set of resources, in this case pods.
                              properties:
                                matchExpressions:
                                  description: matchExpressions is a list of label selector requirements.
                                  items:
                                    description: >-
                                      A label selector requirement is a selector that contains values, a key, and an
                                      operator that relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the selector applies to.
                                        type: string
                                      operator:
                                        description: operator represents a key's relationship to a set of values.
                                        type: string
                                      values:
                                        description: values is an array of string values.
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
                                  description: matchLabels is a map of {key,value} pairs.
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                            matchLabelKeys:
                              description: >-
                                MatchLabelKeys is a set of pod label keys to select which pods will be taken
                                into consideration.
                              items:
                                type: string
                              type: array
                            mismatchLabelKeys:
                              description: >-
                                MismatchLabelKeys is a set of pod label keys to select which pods will be taken
                                into consideration.
                              items:
                                type: string
                              type: array
                            namespaceSelector:
                              description: A label query over the set of namespaces that the term applies to.
                              properties:
                                matchExpressions:
                                  description: matchExpressions is a list of label selector requirements.
                                  items:
                                    description: >-
                                      A label selector requirement is a selector that contains values, a key, and an
                                      operator that relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the selector applies to.
                                        type: string
                                      operator:
                                        description: operator represents a key's relationship to a set of values.
                                        type: string
                                      values:
                                        description: values is an array of string values.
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
                                  description: matchLabels is a map of {key,value} pairs.
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                            namespaces:
                              description: namespaces specifies a static list of namespace names that the term applies to.
                              items:
                                type: string
                              type: array
                            topologyKey:
                              description: >-
                                This pod should be co-located (affinity) or not co-located (anti-affinity) with
                                the pods matching the labelSelector in the specified namespaces, where
                                co-located is defined as running on a node whose value of the label with key topologyKey
                                matches that of any node on which any of the selected pods is running.
                              type: string
                          required:
                          - topologyKey
                          type: object
                        type: array
                    type: object
                type: object
              args:
                description: The container's arguments.
                items:
                  type: string
                type: array
              env:
                description: Variables for the container's environment.
                items:
                  description: EnvVar represents an environment variable present in a Container.
                  properties:
                    name:
                      description: Name of the environment variable.
                      type: string
                    value:
                      description: >-
                        Variable references $(VAR_NAME) are expanded using the previously defined
                        environment variables in the container and any service environment variables.
                      type: string
                    valueFrom:
                      description: Source for the environment variable's value.
                      properties:
                        configMapKeyRef:
                          description: Selects a key of a ConfigMap.
                          properties:
                            key:
                              description: The key to select.
                              type: string
                            name:
                              default: ""
                              description: Name of the referent.
                              type: string
                            optional:
                              description: Specify whether the ConfigMap or its key must be defined
                              type: boolean
                          required:
                          - key
                          type: object
                          x-kubernetes-map-type: atomic
                        fieldRef:
                          description: "Selects a field of the pod: supports metadata.name, metadata.namespace, `metadata.labels['<KEY>']`, `metadata.annotations['<KEY>']`, spec.nodeName, spec.serviceAccountName, status.hostIP, status.podIP, status.podIPs."
                          properties:
                            apiVersion:
                              description: Version of the schema the FieldPath is written in terms of, defaults to "v1".
                              type: string
                            fieldPath:
                              description: Path of the field to select in the specified API version.
                              type: string
                          required:
                          - fieldPath
                          type: object
                          x-kubernetes-map-type: atomic
                        fileKeyRef:
                          description: FileKeyRef selects a key of the env file.
                          properties:
                            key:
                              description: The key within the env file.
                              type: string
                            optional:
                              default: false
                              description: Specify whether the file or its key must be defined.
                              type: boolean
                            path:
                              description: The path within the volume from which to select the file.
                              type: string
                            volumeName:
                              description: The name of the volume mount containing the env file.
                              type: string
                          required:
                          - key
                          - path
                          - volumeName
                          type: object
                          x-kubernetes-map-type: atomic
                        resourceFieldRef:
                          description: "Selects a resource of the container: only resources limits and requests (limits.cpu, limits.memory, limits.ephemeral-storage, requests.cpu, requests.memory and requests.ephemeral-storage) are currently supported."
                          properties:
                            containerName:
                              description: "Container name: required for volumes, optional for env vars"
                              type: string
                            divisor:
                              description: Specifies the output format of the exposed resources, defaults to "1"
                              pattern: >-
                                ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            resource:
                              description: "Required: resource to select"
                              type: string
                          required:
                          - resource
                          type: object
                          x-kubernetes-map-type: atomic
                        secretKeyRef:
                          description: Selects a key of a secret in the pod's namespace
                          properties:
                            key:
                              description: The key of the secret to select from.
                              type: string
                            name:
                              default: ""
                              description: Name of the referent.
                              type: string
                            optional:
                              description: Specify whether the Secret or its key must be defined
                              type: boolean
                          required:
                          - key
                          type: object
                          x-kubernetes-map-type: atomic
                      type: object
                  required:
                  - name
                  type: object
                type: array
              envFrom:
                description: ConfigMaps and Secrets for the container's environment.
                items:
                  description: EnvFromSource represents the source of a set of ConfigMaps or Secrets
                  properties:
                    configMapRef:
                      description: The ConfigMap to select from
                      properties:
                        name:
                          default: ""
                          description: Name of the referent.
                          type: string
                        optional:
                          description: Specify whether the ConfigMap must be defined
                          type: boolean
                      type: object
                      x-kubernetes-map-type: atomic
                    prefix:
                      description: Optional text to prepend to the name of each environment variable.
                      type: string
                    secretRef:
                      description: The Secret to select from
                      properties:
                        name:
                          default: ""
                          description: Name of the referent.
                          type: string
                        optional:
                          description: Specify whether the Secret must be defined
                          type: boolean
                      type: object
                      x-kubernetes-map-type: atomic
                  type: object
                type: array
              image:
                description: The image to run instead of the package's.
                type: string
              imagePullPolicy:
                description: When the node pulls the image.
                type: string
              imagePullSecrets:
                description: Secrets with credentials for the image's registry.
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
              metadata:
                description: Labels and annotations for the pods.
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: Annotations to add.
                    type: object
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels to add.
                    type: object
                type: object
              nodeName:
                description: The one node to run on.
                type: string
              nodeSelector:
                additionalProperties:
                  type: string
                description: The labels that the node must have.
                type: object
              podSecurityContext:
                description: The pods' security settings.
                properties:
                  appArmorProfile:
                    description: appArmorProfile is the AppArmor options to use by the containers in this pod.
                    properties:
                      localhostProfile:
                        description: localhostProfile indicates a profile loaded on the node that should be used.
                        type: string
                      type:
                        description: type indicates which kind of AppArmor profile will be applied.
                        type: string
                    required:
                    - type
                    type: object
                  fsGroup:
                    description: A special supplemental group that applies to all containers in a pod.
                    format: int64
                    type: integer
                  fsGroupChangePolicy:
                    description: >-
                      fsGroupChangePolicy defines behavior of changing ownership and permission of
                      the volume before being exposed inside Pod.
                    type: string
                  runAsGroup:
                    description: The GID to run the entrypoint of the container process.
                    format: int64
                    type: integer
                  runAsNonRoot:
                    description: Indicates that the container must run as a non-root user.
                    type: boolean
                  runAsUser:
                    description: The UID to run the entrypoint of the container process.
                    format: int64
                    type: integer
                  seLinuxChangePolicy:
                    description: >-
                      seLinuxChangePolicy defines how the container's SELinux label is applied to all
                      volumes used by the Pod.
                    type: string
                  seLinuxOptions:
                    description: The SELinux context to be applied to all containers.
                    properties:
                      level:
                        description: Level is SELinux level label that applies to the container.
                        type: string
                      role:
                        description: Role is a SELinux role label that applies to the container.
                        type: string
                      type:
                        description: Type is a SELinux type label that applies to the container.
                        type: string
                      user:
                        description: User is a SELinux user label that applies to the container.
                        type: string
                    type: object
                  seccompProfile:
                    description: The seccomp options to use by the containers in this pod.
                    properties:
                      localhostProfile:
                        description: >-
                          localhostProfile indicates a profile defined in a file on the node should be
                          used.
                        type: string
                      type:
                        description: type indicates which kind of seccomp profile will be applied.
                        type: string
                    required:
                    - type
                    type: object
                  supplementalGroups:
                    description: >-
                      A list of groups applied to the first process run in each container, in
                      addition to the container's primary GID and fsGroup (if specified).
                    items:
                      format: int64
                      type: integer
                    type: array
                  supplementalGroupsPolicy:
                    description: Defines how supplemental groups of the first container processes are calculated.
                    type: string
                  sysctls:
                    description: Sysctls hold a list of namespaced sysctls used for the pod.
                    items:
                      description: Sysctl defines a kernel parameter to be set
                      properties:
                        name:
                          description: Name of a property to set
                          type: string
                        value:
                          description: Value of a property to set
                          type: string
                      required:
                      - name
                      - value
                      type: object
                    type: array
                  windowsOptions:
                    description: The Windows specific settings applied to all containers.
                    properties:
                      gmsaCredentialSpec:
                        description: >-
                          GMSACredentialSpec is where the GMSA admission webhook
                          (https://github.com/kubernetes-sigs/windows-gmsa) inlines the contents of the GMSA credential spec named
                          by the GMSACredentialSpecName field.
                        type: string
                      gmsaCredentialSpecName:
                        description: GMSACredentialSpecName is the name of the GMSA credential spec to use.
                        type: string
                      hostProcess:
                        description: >-
                          HostProcess determines if a container should be run as a 'Host Process'
                          container.
                        type: boolean
                      runAsUserName:
                        description: The UserName in Windows to run the entrypoint of the container process.
                        type: string
                    type: object
                type: object
              ports:
                description: The container's ports.
                items:
                  description: ContainerPort represents a network port in a single container.
                  properties:
                    containerPort:
                      description: Number of port to expose on the pod's IP address.
                      format: int32
                      type: integer
                    hostIP:
                      description: What host IP to bind the external port to.
                      type: string
                    hostPort:
                      description: Number of port to expose on the host.
                      format: int32
                      type: integer
                    name:
                      description: If specified, this must be an IANA_SVC_NAME and unique within the pod.
                      type: string
                    protocol:
                      default: TCP
                      description: Protocol for port.
                      type: string
                  required:
                  - containerPort
                  type: object
                type: array
              priorityClassName:
                description: The pods' PriorityClass.
                type: string
              replicas:
                description: How many pods to run.
                format: int32
                type: integer
              resources:
                description: The container's requests and limits.
                properties:
                  claims:
                    description: >-
                      Claims lists the names of resources, defined in spec.resourceClaims, that are
                      used by this container.
                    items:
                      description: ResourceClaim references one entry in PodSpec.ResourceClaims.
                      properties:
                        name:
                          description: >-
                            Name must match the name of one entry in pod.spec.resourceClaims of the Pod
                            where this field is used.
                          type: string
                        request:
                          description: Request is the name chosen for a request in the referenced claim.
                          type: string
                      required:
                      - name
                      type: object
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  limits:
                    additionalProperties:
                      description: Quantity is a fixed-point representation of a number.
                      pattern: >-
                        ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: Limits describes the maximum amount of compute resources allowed.
                    type: object
                  requests:
                    additionalProperties:
                      description: Quantity is a fixed-point representation of a number.
                      pattern: >-
                        ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: Requests describes the minimum amount of compute resources required.
                    type: object
                type: object
              runtimeClassName:
                description: The pods' RuntimeClass.
                type: string
              securityContext:
                description: The container's security settings.
                properties:
                  allowPrivilegeEscalation:
                    description: >-
                      AllowPrivilegeEscalation controls whether a process can gain more privileges
                      than its parent process.
                    type: boolean
                  appArmorProfile:
                    description: appArmorProfile is the AppArmor options to use by this container.
                    properties:
                      localhostProfile:
                        description: localhostProfile indicates a profile loaded on the node that should be used.
                        type: string
                      type:
                        description: type indicates which kind of AppArmor profile will be applied.
                        type: string
                    required:
                    - type
                    type: object
                  capabilities:
                    description: The capabilities to add/drop when running containers.
                    properties:
                      add:
                        description: Added capabilities
                        items:
                          type: string
                        type: array
                      drop:
                        description: Removed capabilities
                        items:
                          type: string
                        type: array
                    type: object
                  privileged:
                    description: Run container in privileged mode.
                    type: boolean
                  procMount:
                    description: procMount denotes the type of proc mount to use for the containers.
                    type: string
                  readOnlyRootFilesystem:
                    description: Whether this container has a read-only root filesystem.
                    type: boolean
                  runAsGroup:
                    description: The GID to run the entrypoint of the container process.
                    format: int64
                    type: integer
                  runAsNonRoot:
                    description: Indicates that the container must run as a non-root user.
                    type: boolean
                  runAsUser:
                    description: The UID to run the entrypoint of the container process.
                    format: int64
                    type: integer
                  seLinuxOptions:
                    description: The SELinux context to be applied to the container.
                    properties:
                      level:
                        description: Level is SELinux level label that applies to the container.
                        type: string
                      role:
                        description: Role is a SELinux role label that applies to the container.
                        type: string
                      type:
                        description: Type is a SELinux type label that applies to the container.
                        type: string
                      user:
                        description: User is a SELinux user label that applies to the container.
                        type: string
                    type: object
                  seccompProfile:
                    description: The seccomp options to use by this container.
                    properties:
                      localhostProfile:
                        description: >-
                          localhostProfile indicates a profile defined in a file on the node should be
                          used.
                        type: string
                      type:
                        description: type indicates which kind of seccomp profile will be applied.
                        type: string
                    required:
                    - type
                    type: object
                  windowsOptions:
                    description: The Windows specific settings applied to all containers.
                    properties:
                      gmsaCredentialSpec:
                        description: >-
                          GMSACredentialSpec is where the GMSA admission webhook
                          (https://github.com/kubernetes-sigs/windows-gmsa) inlines the contents of the GMSA credential spec named
                          by the GMSACredentialSpecName field.
                        type: string
                      gmsaCredentialSpecName:
                        description: GMSACredentialSpecName is the name of the GMSA credential spec to use.
                        type: string
                      hostProcess:
                        description: >-
                          HostProcess determines if a container should be run as a 'Host Process'
                          container.
                        type: boolean
                      runAsUserName:
                        description: The UserName in Windows to run the entrypoint of the container process.
                        type: string
                    type: object
                type: object
              serviceAccountName:
                description: The ServiceAccount to run as, instead of a generated one.
                type: string
              tolerations:
                description: The taints that the pods put up with.
                items:
                  description: >-
                    The pod this Toleration is attached to tolerates any taint that matches the
                    triple <key,value,effect> using the matching operator <operator>.
                  properties:
                    effect:
                      description: Effect indicates the taint effect to match.
                      type: string
                    key:
                      description: Key is the taint key that the toleration applies to.
                      type: string
                    operator:
                      description: Operator represents a key's relationship to the value.
                      type: string
                    tolerationSeconds:
                      description: >-
                        TolerationSeconds represents the period of time the toleration (which must be
                        of effect NoExecute, otherwise this field is ignored) tolerates the taint.
                      format: int64
                      type: integer
                    value:
                      description: Value is the taint value the toleration matches to.
                      type: string
                  type: object
                type: array
              volumeMounts:
                description: Where the container mounts them.
                items:
                  description: VolumeMount describes a mounting of a Volume within a container.
                  properties:
                    mountPath:
                      description: Path within the container at which the volume should be mounted.
                      type: string
                    mountPropagation:
                      description: >-
                        mountPropagation determines how mounts are propagated from the host to
                        container and the other way around.
                      type: string
                    name:
                      description: This must match the Name of a Volume.
                      type: string
                    readOnly:
                      description: Mounted read-only if true, read-write otherwise (false or unspecified).
                      type: boolean
                    recursiveReadOnly:
                      description: >-
                        RecursiveReadOnly specifies whether read-only mounts should be handled
                        recursively.
                      type: string
                    subPath:
                      description: Path within the volume from which the container's volume should be mounted.
                      type: string
                    subPathExpr:
                      description: >-
                        Expanded path within the volume from which the container's volume should be
                        mounted.
                      type: string
                  required:
                  - mountPath
                  - name
                  type: object
                type: array
              volumes:
                description: More volumes for the pods.
                items:
                  description: >-
                    Volume represents a named volume in a pod that may be accessed by any container
                    in the pod.
                  properties:
                    awsElasticBlockStore:
                      description: >-
                        awsElasticBlockStore represents an AWS Disk resource that is attached to a
                        kubelet's host machine and then exposed to the pod.
                      properties:
                        fsType:
                          description: fsType is the filesystem type of the volume that you want to mount.
                          type: string
                        partition:
                          description: partition is the partition in the volume that you want to mount.
                          format: int32
                          type: integer
                        readOnly:
                          description: readOnly value true will force the readOnly setting in VolumeMounts.
                          type: boolean
                        volumeID:
                          description: >-
                            volumeID is unique ID of the persistent disk resource in AWS (Amazon EBS
                            volume).
                          type: string
                      required:
                      - volumeID
                      type: object
                    azureDisk:
                      description: >-
                        azureDisk represents an Azure Data Disk mount on the host and bind mount to the
                        pod.
                      properties:
                        cachingMode:
                          description: "cachingMode is the Host Caching mode: None, Read Only, Read Write."
                          type: string
                        diskName:
                          description: diskName is the Name of the data disk in the blob storage
                          type: string
                        diskURI:
                          description: diskURI is the URI of data disk in the blob storage
                          type: string
                        fsType:
                          default: ext4
                          description: fsType is Filesystem type to mount.
                          type: string
                        kind:
                          description: "kind expected values are Shared: multiple blob disks per storage account  Dedicated: single blob disk per storage account  Managed: azure managed data disk (only in managed availability set)."
                          type: string
                        readOnly:
                          default: false
                          description: readOnly Defaults to false (read/write).
                          type: boolean
                      required:
                      - diskName
                      - diskURI
                      type: object
                    azureFile:
                      description: >-
                        azureFile represents an Azure File Service mount on the host and bind mount to
                        the pod.
                      properties:
                        readOnly:
                          description: readOnly defaults to false (read/write).
                          type: boolean
                        secretName:
                          description: >-
                            secretName is the  name of secret that contains Azure Storage Account Name and
                            Key
                          type: string
                        shareName:
                          description: shareName is the azure share Name
                          type: string
                      required:
                      - secretName
                      - shareName
                      type: object
                    cephfs:
                      description: cephFS represents a Ceph FS mount on the host that shares a pod's lifetime.
                      properties:
                        monitors:
                          description: "monitors is Required: Monitors is a collection of Ceph monitors More info: https://examples.k8s.io/volumes/cephfs/README.md#how-to-use-it"
                          items:
                            type: string
                          type: array
                        path:
                          description: "path is Optional: Used as the mounted root, rather than the full Ceph tree, default is /"
                          type: string
                        readOnly:
                          description: "readOnly is Optional: Defaults to false (read/write)."
                          type: boolean
                        secretFile:
                          description: "secretFile is Optional: SecretFile is the path to key ring for User, default is /etc/ceph/user.secret More info: https://examples.k8s.io/volumes/cephfs/README.md#how-to-use-it"
                          type: string
                        secretRef:
                          description: "secretRef is Optional: SecretRef is reference to the authentication secret for User, default is empty."
                          properties:
                            name:
                              default: ""
                              description: Name of the referent.
                              type: string
                          type: object
                          x-kubernetes-map-type: atomic
                        user:
                          description: "user is optional: User is the rados user name, default is admin More info: https://examples.k8s.io/volumes/cephfs/README.md#how-to-use-it"
                          type: string
                      required:
                      - monitors
                      type: object
                    cinder:
                      description: cinder represents a cinder volume attached and mounted on kubelets host machine.
                      properties:
                        fsType:
                          description: fsType is the filesystem type to mount.
                          type: string
                        readOnly:
                          description: readOnly defaults to false (read/write).
                          type: boolean
                        secretRef:
                          description: "secretRef is optional: points to a secret object containing parameters used to connect to OpenStack."
                          properties:
                            name:
                              default: ""
                              description: Name of the referent.
                              type: string
                          type: object
                          x-kubernetes-map-type: atomic
                        volumeID:
                          description: volumeID used to identify the volume in cinder.
                          type: string
                      required:
                      - volumeID
                      type: object
                    configMap:
                      description: configMap represents a configMap that should populate this volume
                      properties:
                        defaultMode:
                          description: "defaultMode is optional: mode bits used to set permissions on created files by default."
                          format: int32
                          type: integer
                        items:
                          description: >-
                            items if unspecified, each key-value pair in the Data field of the referenced
                            ConfigMap will be projected into the volume as a file whose name is the key and
                            content is the value.
                          items:
                            description: Maps a string key to a path within a volume.
                            properties:
                              key:
                                description: key is the key to project.
                                type: string
                              mode:
                                description: "mode is Optional: mode bits used to set permissions on this file."
                                format: int32
                                type: integer
                              path:
                                description: path is the relative path of the file to map the key to.
                                type: string
                            required:
                            - key
                            - path
                            type: object
                          type: array
                        name:
                          default: ""
                          description: Name of the referent.
                          type: string
                        optional:
                          description: optional specify whether the ConfigMap or its keys must be defined
                          type: boolean
                      type: object
                      x-kubernetes-map-type: atomic
                    csi:
                      description: >-
                        csi (Container Storage Interface) represents ephemeral storage that is handled
                        by certain external CSI drivers.
                      properties:
                        driver:
                          description: driver is the name of the CSI driver that handles this volume.
                          type: string
                        fsType:
                          description: fsType to mount.
                          type: string
                        nodePublishSecretRef:
                          description: >-
                            nodePublishSecretRef is a reference to the secret object containing sensitive
                            information to pass to the CSI driver to complete the CSI NodePublishVolume and
                            NodeUnpublishVolume calls.
                          properties:
                            name:
                              default: ""
                              description: Name of the referent.
                              type: string
                          type: object
                          x-kubernetes-map-type: atomic
                        readOnly:
                          description: readOnly specifies a read-only configuration for the volume.
                          type: boolean
                        volumeAttributes:
                          additionalProperties:
                            type: string
                          description: >-
                            volumeAttributes stores driver-specific properties that are passed to the CSI
                            driver.
                          type: object
                      required:
                      - driver
                      type: object
                    downwardAPI:
                      description: >-
                        downwardAPI represents downward API about the pod that should populate this
                        volume
                      properties:
                        defaultMode:
                          description: "Optional: mode bits to use on created files by default."
                          format: int32
                          type: integer
                        items:
                          description: Items is a list of downward API volume file
                          items:
                            description: >-
                              DownwardAPIVolumeFile represents information to create the file containing the
                              pod field
                            properties:
                              fieldRef:
                                description: "Required: Selects a field of the pod: only annotations, labels, name, namespace and uid are supported."
                                properties:
                                  apiVersion:
                                    description: Version of the schema the FieldPath is written in terms of, defaults to "v1".
                                    type: string
                                  fieldPath:
                                    description: Path of the field to select in the specified API version.
                                    type: string
                                required:
                                - fieldPath
                                type: object
                                x-kubernetes-map-type: atomic
                              mode:
                                description: "Optional: mode bits used to set permissions on this file, must be an octal value between 0000 and 0777 or a decimal value between 0 and 511."
                                format: int32
                                type: integer
                              path:
                                description: "Required: Path is  the relative path name of the file to be created."
                                type: string
                              resourceFieldRef:
                                description: "Selects a resource of the container: only resources limits and requests (limits.cpu, limits.memory, requests.cpu and requests.memory) are currently supported."
                                properties:
                                  containerName:
                                    description: "Container name: required for volumes, optional for env vars"
                                    type: string
                                  divisor:
                                    description: Specifies the output format of the exposed resources, defaults to "1"
                                    pattern: >-
                                      ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                    x-kubernetes-int-or-string: true
                                  resource:
                                    description: "Required: resource to select"
                                    type: string
                                required:
                                - resource
                                type: object
                                x-kubernetes-map-type: atomic
                            required:
                            - path
                            type: object
                          type: array
                      type: object
                    emptyDir:
                      description: emptyDir represents a temporary directory that shares a pod's lifetime.
                      properties:
                        medium:
                          description: medium represents what type of storage medium should back this directory.
                          type: string
                        sizeLimit:
                          description: >-
                            sizeLimit is the total amount of local storage required for this EmptyDir
                            volume.
                          pattern: >-
                            ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                      type: object
                    ephemeral:
                      description: ephemeral represents a volume that is handled by a cluster storage driver.
                      properties:
                        volumeClaimTemplate:
                          description: Will be used to create a stand-alone PVC to provision the volume.
                          properties:
                            metadata:
                              description: >-
                                May contain labels and annotations that will be copied into the PVC when
                                creating it.
                              properties:
                                annotations:
                                  additionalProperties:
                                    type: string
                                  description: The object's annotations.
                                  type: object
                                finalizers:
                                  description: The object's finalizers.
                                  items:
                                    type: string
                                  type: array
                                labels:
                                  additionalProperties:
                                    type: string
                                  description: The object's labels.
                                  type: object
                                name:
                                  description: The object's name.
                                  type: string
                                namespace:
                                  description: The object's namespace.
                                  type: string
                              type: object
                            spec:
                              description: The specification for the PersistentVolumeClaim.
                              properties:
                                accessModes:
                                  description: accessModes contains the desired access modes the volume should have.
                                  items:
                                    type: string
                                  type: array
                                dataSource:
                                  description: "dataSource field can be used to specify either: * An existing VolumeSnapshot object (snapshot.storage.k8s.io/VolumeSnapshot) * An existing PVC (PersistentVolumeClaim) If the provisioner or an external controller can support the specified data source, it will create a new volume based on the contents of the specified data source."
                                  properties:
                                    apiGroup:
                                      description: APIGroup is the group for the resource being referenced.
                                      type: string
                                    kind:
                                      description: Kind is the type of resource being referenced
                                      type: string
                                    name:
                                      description: Name is the name of resource being referenced
                                      type: string
                                  required:
                                  - kind
                                  - name
                                  type: object
                                  x-kubernetes-map-type: atomic
                                dataSourceRef:
                                  description: >-
                                    dataSourceRef specifies the object from which to populate the volume with data,
                                    if a non-empty volume is desired.
                                  properties:
                                    apiGroup:
                                      description: APIGroup is the group for the resource being referenced.
                                      type: string
                                    kind:
                                      description: Kind is the type of resource being referenced
                                      type: string
                                    name:
                                      description: Name is the name of resource being referenced
                                      type: string
                                    namespace:
                                      description: >-
                                        Namespace is the namespace of resource being referenced Note that when a
                                        namespace is specified, a gateway.networking.k8s.io/ReferenceGrant object is required
                                        in the referent namespace to allow that namespace's owner to accept the reference.
                                      type: string
                                  required:
                                  - kind
                                  - name
                                  type: object
                                resources:
                                  description: resources represents the minimum resources the volume should have.
                                  properties:
                                    limits:
                                      additionalProperties:
                                        description: Quantity is a fixed-point representation of a number.
                                        pattern: >-
                                          ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                        x-kubernetes-int-or-string: true
                                      description: Limits describes the maximum amount of compute resources allowed.
                                      type: object
                                    requests:
                                      additionalProperties:
                                        description: Quantity is a fixed-point representation of a number.
                                        pattern: >-
                                          ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                        x-kubernetes-int-or-string: true
                                      description: Requests describes the minimum amount of compute resources required.
                                      type: object
                                  type: object
                                selector:
                                  description: selector is a label query over volumes to consider for binding.
                                  properties:
                                    matchExpressions:
                                      description: matchExpressions is a list of label selector requirements.
                                      items:
                                        description: >-
                                          A label selector requirement is a selector that contains values, a key, and an
                                          operator that relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that the selector applies to.
                                            type: string
                                          operator:
                                            description: operator represents a key's relationship to a set of values.
                                            type: string
                                          values:
                                            description: values is an array of string values.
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
                                      description: matchLabels is a map of {key,value} pairs.
                                      type: object
                                  type: object
                                  x-kubernetes-map-type: atomic
                                storageClassName:
                                  description: storageClassName is the name of the StorageClass required by the claim.
                                  type: string
                                volumeAttributesClassName:
                                  description: >-
                                    volumeAttributesClassName may be used to set the VolumeAttributesClass used by
                                    this claim.
                                  type: string
                                volumeMode:
                                  description: volumeMode defines what type of volume is required by the claim.
                                  type: string
                                volumeName:
                                  description: volumeName is the binding reference to the PersistentVolume backing this claim.
                                  type: string
                              type: object
                          required:
                          - spec
                          type: object
                      type: object
                    fc:
                      description: >-
                        fc represents a Fibre Channel resource that is attached to a kubelet's host
                        machine and then exposed to the pod.
                      properties:
                        fsType:
                          description: fsType is the filesystem type to mount.
                          type: string
                        lun:
                          description: "lun is Optional: FC target lun number"
                          format: int32
                          type: integer
                        readOnly:
                          description: "readOnly is Optional: Defaults to false (read/write)."
                          type: boolean
                        targetWWNs:
                          description: "targetWWNs is Optional: FC target worldwide names (WWNs)"
                          items:
                            type: string
                          type: array
                        wwids:
                          description: "wwids Optional: FC volume world wide identifiers (wwids) Either wwids or combination of targetWWNs and lun must be set, but not both simultaneously."
                          items:
                            type: string
                          type: array
                      type: object
                    flexVolume:
                      description: >-
                        flexVolume represents a generic volume resource that is provisioned/attached
                        using an exec based plugin.
                      properties:
                        driver:
                          description: driver is the name of the driver to use for this volume.
                          type: string
                        fsType:
                          description: fsType is the filesystem type to mount.
                          type: string
                        options:
                          additionalProperties:
                            type: string
                          description: "options is Optional: this field holds extra command options if any."
                          type: object
                        readOnly:
                          description: "readOnly is Optional: defaults to false (read/write)."
                          type: boolean
                        secretRef:
                          description: "secretRef is Optional: secretRef is reference to the secret object containing sensitive information to pass to the plugin scripts."
                          properties:
                            name:
                              default: ""
                              description: Name of the referent.
                              type: string
                          type: object
                          x-kubernetes-map-type: atomic
                      required:
                      - driver
                      type: object
                    flocker:
                      description: flocker represents a Flocker volume attached to a kubelet's host machine.
                      properties:
                        datasetName:
                          description: >-
                            datasetName is Name of the dataset stored as metadata -> name on the dataset
                            for Flocker should be considered as deprecated
                          type: string
                        datasetUUID:
                          description: datasetUUID is the UUID of the dataset.
                          type: string
                      type: object
                    gcePersistentDisk:
                      description: >-
                        gcePersistentDisk represents a GCE Disk resource that is attached to a
                        kubelet's host machine and then exposed to the pod.
                      properties:
                        fsType:
                          description: fsType is filesystem type of the volume that you want to mount.
                          type: string
                        partition:
                          description: partition is the partition in the volume that you want to mount.
                          format: int32
                          type: integer
                        pdName:
                          description: pdName is unique name of the PD resource in GCE.
                          type: string
                        readOnly:
                          description: readOnly here will force the ReadOnly setting in VolumeMounts.
                          type: boolean
                      required:
                      - pdName
                      type: object
                    gitRepo:
                      description: gitRepo represents a git repository at a particular revision.
                      properties:
                        directory:
                          description: directory is the target directory name.
                          type: string
                        repository:
                          description: repository is the URL
                          type: string
                        revision:
                          description: revision is the commit hash for the specified revision.
                          type: string
                      required:
                      - repository
                      type: object
                    glusterfs:
                      description: glusterfs represents a Glusterfs mount on the host that shares a pod's lifetime.
                      properties:
                        endpoints:
                          description: endpoints is the endpoint name that details Glusterfs topology.
                          type: string
                        path:
                          description: path is the Glusterfs volume path.
                          type: string
                        readOnly:
                          description: >-
                            readOnly here will force the Glusterfs volume to be mounted with read-only
                            permissions.
                          type: boolean
                      required:
                      - endpoints
                      - path
                      type: object
                    hostPath:
                      description: >-
                        hostPath represents a pre-existing file or directory on the host machine that
                        is directly exposed to the container.
                      properties:
                        path:
                          description: path of the directory on the host.
                          type: string
                        type:
                          description: "type for HostPath Volume Defaults to \"\" More info: https://kubernetes.io/docs/concepts/storage/volumes#hostpath"
                          type: string
                      required:
                      - path
                      type: object
                    image:
                      description: >-
                        image represents an OCI object (a container image or artifact) pulled and
                        mounted on the kubelet's host machine.
                      properties:
                        pullPolicy:
                          description: Policy for pulling OCI objects.
                          type: string
                        reference:
                          description: "Required: Image or artifact reference to be used."
                          type: string
                      type: object
                    iscsi:
                      description: >-
                        iscsi represents an ISCSI Disk resource that is attached to a kubelet's host
                        machine and then exposed to the pod.
                      properties:
                        chapAuthDiscovery:
                          description: chapAuthDiscovery defines whether support iSCSI Discovery CHAP authentication
                          type: boolean
                        chapAuthSession:
                          description: chapAuthSession defines whether support iSCSI Session CHAP authentication
                          type: boolean
                        fsType:
                          description: fsType is the filesystem type of the volume that you want to mount.
                          type: string
                        initiatorName:
                          description: initiatorName is the custom iSCSI Initiator Name.
                          type: string
                        iqn:
                          description: iqn is the target iSCSI Qualified Name.
                          type: string
                        iscsiInterface:
                          default: default
                          description: iscsiInterface is the interface Name that uses an iSCSI transport.
                          type: string
                        lun:
                          description: lun represents iSCSI Target Lun number.
                          format: int32
                          type: integer
                        portals:
                          description: portals is the iSCSI Target Portal List.
                          items:
                            type: string
                          type: array
                        readOnly:
                          description: readOnly here will force the ReadOnly setting in VolumeMounts.
                          type: boolean
                        secretRef:
                          description: secretRef is the CHAP Secret for iSCSI target and initiator authentication
                          properties:
                            name:
                              default: ""
                              description: Name of the referent.
                              type: string
                          type: object
                          x-kubernetes-map-type: atomic
                        targetPortal:
                          description: targetPortal is iSCSI Target Portal.
                          type: string
                      required:
                      - iqn
                      - lun
                      - targetPortal
                      type: object
                    name:
                      description: name of the volume.
                      type: string
                    nfs:
                      description: "nfs represents an NFS mount on the host that shares a pod's lifetime More info: https://kubernetes.io/docs/concepts/storage/volumes#nfs"
                      properties:
                        path:
                          description: path that is exported by the NFS server.
                          type: string
                        readOnly:
                          description: >-
                            readOnly here will force the NFS export to be mounted with read-only
                            permissions.
                          type: boolean
                        server:
                          description: server is the hostname or IP address of the NFS server.
                          type: string
                      required:
                      - path
                      - server
                      type: object
                    persistentVolumeClaim:
                      description: >-
                        persistentVolumeClaimVolumeSource represents a reference to a
                        PersistentVolumeClaim in the same namespace.
                      properties:
                        claimName:
                          description: >-
                            claimName is the name of a PersistentVolumeClaim in the same namespace as the
                            pod using this volume.
                          type: string
                        readOnly:
                          description: readOnly Will force the ReadOnly setting in VolumeMounts.
                          type: boolean
                      required:
                      - claimName
                      type: object
                    photonPersistentDisk:
                      description: >-
                        photonPersistentDisk represents a PhotonController persistent disk attached and
                        mounted on kubelets host machine.
                      properties:
                        fsType:
                          description: fsType is the filesystem type to mount.
                          type: string
                        pdID:
                          description: pdID is the ID that identifies Photon Controller persistent disk
                          type: string
                      required:
                      - pdID
                      type: object
                    portworxVolume:
                      description: >-
                        portworxVolume represents a portworx volume attached and mounted on kubelets
                        host machine.
                      properties:
                        fsType:
                          description: >-
                            fSType represents the filesystem type to mount Must be a filesystem type
                            supported by the host operating system.
                          type: string
                        readOnly:
                          description: readOnly defaults to false (read/write).
                          type: boolean
                        volumeID:
                          description: volumeID uniquely identifies a Portworx volume
                          type: string
                      required:
                      - volumeID
                      type: object
                    projected:
                      description: projected items for all in one resources secrets, configmaps, and downward API
                      properties:
                        defaultMode:
                          description: >-
                            defaultMode are the mode bits used to set permissions on created files by
                            default.
                          format: int32
                          type: integer
                        sources:
                          description: sources is the list of volume projections.
                          items:
                            description: Projection that may be projected along with other supported volume types.
                            properties:
                              clusterTrustBundle:
                                description: >-
                                  ClusterTrustBundle allows a pod to access the `.spec.trustBundle` field of
                                  ClusterTrustBundle objects in an auto-updating file.
                                properties:
                                  labelSelector:
                                    description: Select all ClusterTrustBundles that match this label selector.
                                    properties:
                                      matchExpressions:
                                        description: matchExpressions is a list of label selector requirements.
                                        items:
                                          description: >-
                                            A label selector requirement is a selector that contains values, a key, and an
                                            operator that relates the key and values.
                                          properties:
                                            key:
                                              description: key is the label key that the selector applies to.
                                              type: string
                                            operator:
                                              description: operator represents a key's relationship to a set of values.
                                              type: string
                                            values:
                                              description: values is an array of string values.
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
                                        description: matchLabels is a map of {key,value} pairs.
                                        type: object
                                    type: object
                                    x-kubernetes-map-type: atomic
                                  name:
                                    description: Select a single ClusterTrustBundle by object name.
                                    type: string
                                  optional:
                                    description: >-
                                      If true, don't block pod startup if the referenced ClusterTrustBundle(s) aren't
                                      available.
                                    type: boolean
                                  path:
                                    description: Relative path from the volume root to write the bundle.
                                    type: string
                                  signerName:
                                    description: Select all ClusterTrustBundles that match this signer name.
                                    type: string
                                required:
                                - path
                                type: object
                              configMap:
                                description: configMap information about the configMap data to project
                                properties:
                                  items:
                                    description: >-
                                      items if unspecified, each key-value pair in the Data field of the referenced
                                      ConfigMap will be projected into the volume as a file whose name is the key and
                                      content is the value.
                                    items:
                                      description: Maps a string key to a path within a volume.
                                      properties:
                                        key:
                                          description: key is the key to project.
                                          type: string
                                        mode:
                                          description: "mode is Optional: mode bits used to set permissions on this file."
                                          format: int32
                                          type: integer
                                        path:
                                          description: path is the relative path of the file to map the key to.
                                          type: string
                                      required:
                                      - key
                                      - path
                                      type: object
                                    type: array
                                  name:
                                    default: ""
                                    description: Name of the referent.
                                    type: string
                                  optional:
                                    description: optional specify whether the ConfigMap or its keys must be defined
                                    type: boolean
                                type: object
                                x-kubernetes-map-type: atomic
                              downwardAPI:
                                description: downwardAPI information about the downwardAPI data to project
                                properties:
                                  items:
                                    description: Items is a list of DownwardAPIVolume file
                                    items:
                                      description: >-
                                        DownwardAPIVolumeFile represents information to create the file containing the
                                        pod field
                                      properties:
                                        fieldRef:
                                          description: "Required: Selects a field of the pod: only annotations, labels, name, namespace and uid are supported."
                                          properties:
                                            apiVersion:
                                              description: Version of the schema the FieldPath is written in terms of, defaults to "v1".
                                              type: string
                                            fieldPath:
                                              description: Path of the field to select in the specified API version.
                                              type: string
                                          required:
                                          - fieldPath
                                          type: object
                                          x-kubernetes-map-type: atomic
                                        mode:
                                          description: "Optional: mode bits used to set permissions on this file, must be an octal value between 0000 and 0777 or a decimal value between 0 and 511."
                                          format: int32
                                          type: integer
                                        path:
                                          description: "Required: Path is  the relative path name of the file to be created."
                                          type: string
                                        resourceFieldRef:
                                          description: "Selects a resource of the container: only resources limits and requests (limits.cpu, limits.memory, requests.cpu and requests.memory) are currently supported."
                                          properties:
                                            containerName:
                                              description: "Container name: required for volumes, optional for env vars"
                                              type: string
                                            divisor:
                                              description: Specifies the output format of the exposed resources, defaults to "1"
                                              pattern: >-
                                                ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                              x-kubernetes-int-or-string: true
                                            resource:
                                              description: "Required: resource to select"
                                              type: string
                                          required:
                                          - resource
                                          type: object
                                          x-kubernetes-map-type: atomic
                                      required:
                                      - path
                                      type: object
                                    type: array
                                type: object
                              podCertificate:
                                description: >-
                                  Projects an auto-rotating credential bundle (private key and certificate chain)
                                  that the pod can use either as a TLS client or server.
                                properties:
                                  certificateChainPath:
                                    description: Write the certificate chain at this path in the projected volume.
                                    type: string
                                  credentialBundlePath:
                                    description: Write the credential bundle at this path in the projected volume.
                                    type: string
                                  keyPath:
                                    description: Write the key at this path in the projected volume.
                                    type: string
                                  keyType:
                                    description: The type of keypair Kubelet will generate for the pod.
                                    type: string
                                  maxExpirationSeconds:
                                    description: maxExpirationSeconds is the maximum lifetime permitted for the certificate.
                                    format: int32
                                    type: integer
                                  signerName:
                                    description: Kubelet's generated CSRs will be addressed to this signer.
                                    type: string
                                  userAnnotations:
                                    additionalProperties:
                                      type: string
                                    description: >-
                                      userAnnotations allow pod authors to pass additional information to the signer
                                      implementation.
                                    type: object
                                required:
                                - keyType
                                - signerName
                                type: object
                              secret:
                                description: secret information about the secret data to project
                                properties:
                                  items:
                                    description: >-
                                      items if unspecified, each key-value pair in the Data field of the referenced
                                      Secret will be projected into the volume as a file whose name is the key and
                                      content is the value.
                                    items:
                                      description: Maps a string key to a path within a volume.
                                      properties:
                                        key:
                                          description: key is the key to project.
                                          type: string
                                        mode:
                                          description: "mode is Optional: mode bits used to set permissions on this file."
                                          format: int32
                                          type: integer
                                        path:
                                          description: path is the relative path of the file to map the key to.
                                          type: string
                                      required:
                                      - key
                                      - path
                                      type: object
                                    type: array
                                  name:
                                    default: ""
                                    description: Name of the referent.
                                    type: string
                                  optional:
                                    description: optional field specify whether the Secret or its key must be defined
                                    type: boolean
                                type: object
                                x-kubernetes-map-type: atomic
                              serviceAccountToken:
                                description: serviceAccountToken is information about the serviceAccountToken data to project
                                properties:
                                  audience:
                                    description: audience is the intended audience of the token.
                                    type: string
                                  expirationSeconds:
                                    description: >-
                                      expirationSeconds is the requested duration of validity of the service account
                                      token.
                                    format: int64
                                    type: integer
                                  path:
                                    description: >-
                                      path is the path relative to the mount point of the file to project the token
                                      into.
                                    type: string
                                required:
                                - path
                                type: object
                            type: object
                          type: array
                      type: object
                    quobyte:
                      description: quobyte represents a Quobyte mount on the host that shares a pod's lifetime.
                      properties:
                        group:
                          description: group to map volume access to Default is no group
                          type: string
                        readOnly:
                          description: >-
                            readOnly here will force the Quobyte volume to be mounted with read-only
                            permissions.
                          type: boolean
                        registry:
                          description: >-
                            registry represents a single or multiple Quobyte Registry services specified as
                            a string as host:port pair (multiple entries are separated with commas) which
                            acts as the central registry for volumes
                          type: string
                        tenant:
                          description: >-
                            tenant owning the given Quobyte volume in the Backend Used with dynamically
                            provisioned Quobyte volumes, value is set by the plugin
                          type: string
                        user:
                          description: user to map volume access to Defaults to serivceaccount user
                          type: string
                        volume:
                          description: volume is a string that references an already created Quobyte volume by name.
                          type: string
                      required:
                      - registry
                      - volume
                      type: object
                    rbd:
                      description: >-
                        rbd represents a Rados Block Device mount on the host that shares a pod's
                        lifetime.
                      properties:
                        fsType:
                          description: fsType is the filesystem type of the volume that you want to mount.
                          type: string
                        image:
                          description: image is the rados image name.
                          type: string
                        keyring:
                          default: /etc/ceph/keyring
                          description: keyring is the path to key ring for RBDUser.
                          type: string
                        monitors:
                          description: monitors is a collection of Ceph monitors.
                          items:
                            type: string
                          type: array
                        pool:
                          default: rbd
                          description: pool is the rados pool name.
                          type: string
                        readOnly:
                          description: readOnly here will force the ReadOnly setting in VolumeMounts.
                          type: boolean
                        secretRef:
                          description: secretRef is name of the authentication secret for RBDUser.
                          properties:
                            name:
                              default: ""
                              description: Name of the referent.
                              type: string
                          type: object
                          x-kubernetes-map-type: atomic
                        user:
                          default: admin
                          description: user is the rados user name.
                          type: string
                      required:
                      - image
                      - monitors
                      type: object
                    scaleIO:
                      description: >-
                        scaleIO represents a ScaleIO persistent volume attached and mounted on
                        Kubernetes nodes.
                      properties:
                        fsType:
                          default: xfs
                          description: fsType is the filesystem type to mount.
                          type: string
                        gateway:
                          description: gateway is the host address of the ScaleIO API Gateway.
                          type: string
                        protectionDomain:
                          description: >-
                            protectionDomain is the name of the ScaleIO Protection Domain for the
                            configured storage.
                          type: string
                        readOnly:
                          description: readOnly Defaults to false (read/write).
                          type: boolean
                        secretRef:
                          description: >-
                            secretRef references to the secret for ScaleIO user and other sensitive
                            information.
                          properties:
                            name:
                              default: ""
                              description: Name of the referent.
                              type: string
                          type: object
                          x-kubernetes-map-type: atomic
                        sslEnabled:
                          description: sslEnabled Flag enable/disable SSL communication with Gateway, default false
                          type: boolean
                        storageMode:
                          default: ThinProvisioned
                          description: >-
                            storageMode indicates whether the storage for a volume should be
                            ThickProvisioned or ThinProvisioned.
                          type: string
                        storagePool:
                          description: storagePool is the ScaleIO Storage Pool associated with the protection domain.
                          type: string
                        system:
                          description: system is the name of the storage system as configured in ScaleIO.
                          type: string
                        volumeName:
                          description: >-
                            volumeName is the name of a volume already created in the ScaleIO system that
                            is associated with this volume source.
                          type: string
                      required:
                      - gateway
                      - secretRef
                      - system
                      type: object
                    secret:
                      description: secret represents a secret that should populate this volume.
                      properties:
                        defaultMode:
                          description: "defaultMode is Optional: mode bits used to set permissions on created files by default."
                          format: int32
                          type: integer
                        items:
                          description: >-
                            items If unspecified, each key-value pair in the Data field of the referenced
                            Secret will be projected into the volume as a file whose name is the key and
                            content is the value.
                          items:
                            description: Maps a string key to a path within a volume.
                            properties:
                              key:
                                description: key is the key to project.
                                type: string
                              mode:
                                description: "mode is Optional: mode bits used to set permissions on this file."
                                format: int32
                                type: integer
                              path:
                                description: path is the relative path of the file to map the key to.
                                type: string
                            required:
                            - key
                            - path
                            type: object
                          type: array
                        optional:
                          description: optional field specify whether the Secret or its keys must be defined
                          type: boolean
                        secretName:
                          description: secretName is the name of the secret in the pod's namespace to use.
                          type: string
                      type: object
                    storageos:
                      description: >-
                        storageOS represents a StorageOS volume attached and mounted on Kubernetes
                        nodes.
                      properties:
                        fsType:
                          description: fsType is the filesystem type to mount.
                          type: string
                        readOnly:
                          description: readOnly defaults to false (read/write).
                          type: boolean
                        secretRef:
                          description: >-
                            secretRef specifies the secret to use for obtaining the StorageOS API
                            credentials.
                          properties:
                            name:
                              default: ""
                              description: Name of the referent.
                              type: string
                          type: object
                          x-kubernetes-map-type: atomic
                        volumeName:
                          description: volumeName is the human-readable name of the StorageOS volume.
                          type: string
                        volumeNamespace:
                          description: volumeNamespace specifies the scope of the volume within StorageOS.
                          type: string
                      type: object
                    vsphereVolume:
                      description: >-
                        vsphereVolume represents a vSphere volume attached and mounted on kubelets host
                        machine.
                      properties:
                        fsType:
                          description: fsType is filesystem type to mount.
                          type: string
                        storagePolicyID:
                          description: >-
                            storagePolicyID is the storage Policy Based Management (SPBM) profile ID
                            associated with the StoragePolicyName.
                          type: string
                        storagePolicyName:
                          description: storagePolicyName is the storage Policy Based Management (SPBM) profile name.
                          type: string
                        volumePath:
                          description: volumePath is the path that identifies vSphere volume vmdk
                          type: string
                      required:
                      - volumePath
                      type: object
                  required:
                  - name
                  type: object
                type: array
            type: object
        type: object
    served: true
    storage: true
    subresources: {}
