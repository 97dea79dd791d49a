# What a Workspace is made of. These kinds are built into Kubernetes, so no provider is needed.
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata:
  name: workspace
spec:
  compositeTypeRef:
    apiVersion: platform.example.org/v1
    kind: XWorkspace
  mode: Resources
  patchSets:
    - name: in-team-namespace
      patches:
        - fromFieldPath: spec.team
          toFieldPath: metadata.name
        # The required patch holds a resource back until the namespace exists.
        - fromFieldPath: status.namespace
          toFieldPath: metadata.namespace
          policy:
            fromFieldPath: Required
  resources:
    - name: namespace
      base:
        apiVersion: v1
        kind: Namespace
      patches:
        - fromFieldPath: spec.team
          toFieldPath: metadata.name
          transforms:
            - type: string
              string:
                type: Format
                fmt: team-%s
        - type: ToCompositeFieldPath
          fromFieldPath: metadata.name
          toFieldPath: status.namespace
      readinessChecks:
        - type: MatchString
          fieldPath: status.phase
          matchString: Active

    - name: quota
      base:
        apiVersion: v1
        kind: ResourceQuota
      patches:
        - type: PatchSet
          patchSetName: in-team-namespace
        - fromFieldPath: spec.size
          toFieldPath: spec.hard
          transforms:
            - type: map
              map:
                small: {cpu: "2", memory: 4Gi}
                medium: {cpu: "8", memory: 16Gi}
                large: {cpu: "32", memory: 64Gi}
      readinessChecks:
        - type: None

    - name: access
      base:
        apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        roleRef:
          apiGroup: rbac.authorization.k8s.io
          kind: ClusterRole
          name: edit
        subjects:
          - apiGroup: rbac.authorization.k8s.io
            kind: Group
      patches:
        - type: PatchSet
          patchSetName: in-team-namespace
        - fromFieldPath: spec.team
          toFieldPath: subjects[0].name
      readinessChecks:
        - type: None
