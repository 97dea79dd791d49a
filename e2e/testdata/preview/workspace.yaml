# XWorkspace payments-gf9hs, with Composition workspace
#   namespace
#     spec.resources[0].patches[0]: XR spec.team -> string -> metadata.name
#       + metadata.name: "team-payments"
#     spec.resources[0].patches[1]: metadata.name -> XR status.namespace
#       + status.namespace: "team-payments"
#   quota
#     spec.patchSets[0].patches[0]: XR spec.team -> metadata.name
#       + metadata.name: "payments"
#     spec.patchSets[0].patches[1]: XR status.namespace -> metadata.namespace
#       + metadata.namespace: "team-payments"
#     spec.resources[1].patches[1]: XR spec.size -> map -> spec.hard
#       + spec.hard.cpu: "2"
#       + spec.hard.memory: "4Gi"
#   access
#     spec.patchSets[0].patches[0]: XR spec.team -> metadata.name
#       + metadata.name: "payments"
#     spec.patchSets[0].patches[1]: XR status.namespace -> metadata.namespace
#       + metadata.namespace: "team-payments"
#     spec.resources[2].patches[1]: XR spec.team -> subjects[0].name
#       + subjects[0].name: "payments"
---
apiVersion: platform.example.org/v1
kind: XWorkspace
metadata:
  finalizers:
  - composite.apiextensions.crossplane.io
  labels:
    crossplane.io/claim-name: payments
    crossplane.io/claim-namespace: default
    crossplane.io/composite: payments-gf9hs
  name: payments-gf9hs
spec:
  claimRef:
    apiVersion: platform.example.org/v1
    kind: Workspace
    name: payments
    namespace: default
  compositionRef:
    name: workspace
  compositionUpdatePolicy: Automatic
  resourceRefs:
  - apiVersion: v1
    kind: Namespace
    name: team-payments
  - apiVersion: v1
    kind: ResourceQuota
    name: payments
    namespace: team-payments
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    name: payments
    namespace: team-payments
  size: small
  team: payments
status:
  conditions:
  - message: 'Unready resources: namespace'
    reason: Creating
    status: "False"
    type: Ready
  namespace: team-payments
---
apiVersion: v1
kind: Namespace
metadata:
  annotations:
    crossplane.io/composition-resource-name: namespace
  generateName: payments-gf9hs-
  labels:
    crossplane.io/claim-name: payments
    crossplane.io/claim-namespace: default
    crossplane.io/composite: payments-gf9hs
  name: team-payments
  ownerReferences:
  - apiVersion: platform.example.org/v1
    blockOwnerDeletion: true
    controller: true
    kind: XWorkspace
    name: payments-gf9hs
    uid: 45724287-ac68-5100-8510-84fa827ceac7
---
apiVersion: v1
kind: ResourceQuota
metadata:
  annotations:
    crossplane.io/composition-resource-name: quota
  generateName: payments-gf9hs-
  labels:
    crossplane.io/claim-name: payments
    crossplane.io/claim-namespace: default
    crossplane.io/composite: payments-gf9hs
  name: payments
  namespace: team-payments
  ownerReferences:
  - apiVersion: platform.example.org/v1
    blockOwnerDeletion: true
    controller: true
    kind: XWorkspace
    name: payments-gf9hs
    uid: 45724287-ac68-5100-8510-84fa827ceac7
spec:
  hard:
    cpu: "2"
    memory: 4Gi
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  annotations:
    crossplane.io/composition-resource-name: access
  generateName: payments-gf9hs-
  labels:
    crossplane.io/claim-name: payments
    crossplane.io/claim-namespace: default
    crossplane.io/composite: payments-gf9hs
  name: payments
  namespace: team-payments
  ownerReferences:
  - apiVersion: platform.example.org/v1
    blockOwnerDeletion: true
    controller: true
    kind: XWorkspace
    name: payments-gf9hs
    uid: 45724287-ac68-5100-8510-84fa827ceac7
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: edit
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: Group
  name: payments
