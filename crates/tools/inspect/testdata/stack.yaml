# A claim whose XR runs a pipeline, and has an instance on a subnet on a network. All of it is ready.
apiVersion: example.org/v1
kind: App
metadata: {name: web, namespace: team, uid: claim}
spec:
  resourceRef: {apiVersion: example.org/v1, kind: XStack, name: web-x}
status:
  conditions: [{type: Synced, status: "True"}, {type: Ready, status: "True"}]
---
apiVersion: example.org/v1
kind: XStack
metadata: {name: web-x, uid: stack, finalizers: [composite.apiextensions.crossplane.io]}
spec:
  claimRef: {apiVersion: example.org/v1, kind: App, namespace: team, name: web}
  compositionRef: {name: stack}
  compositionRevisionRef: {name: stack-1}
  resourceRefs:
    - {apiVersion: cloud.io/v1, kind: Network, name: web-network, resourceName: network}
    - {apiVersion: cloud.io/v1, kind: Subnet, name: web-subnet, resourceName: subnet, dependsOn: [network]}
    - {apiVersion: cloud.io/v1, kind: Instance, name: web-instance, resourceName: instance, dependsOn: [subnet]}
status:
  conditions: [{type: Synced, status: "True"}, {type: Ready, status: "True"}]
---
apiVersion: cloud.io/v1
kind: Network
metadata:
  name: web-network
  annotations: {crossplane.io/composition-resource-name: network}
  ownerReferences: [{apiVersion: example.org/v1, kind: XStack, name: web-x, uid: stack, controller: true}]
status:
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: cloud.io/v1
kind: Subnet
metadata:
  name: web-subnet
  annotations: {crossplane.io/composition-resource-name: subnet}
  ownerReferences: [{apiVersion: example.org/v1, kind: XStack, name: web-x, uid: stack, controller: true}]
status:
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: cloud.io/v1
kind: Instance
metadata:
  name: web-instance
  annotations: {crossplane.io/composition-resource-name: instance}
  ownerReferences: [{apiVersion: example.org/v1, kind: XStack, name: web-x, uid: stack, controller: true}]
status:
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: stack, uid: stack-composition}
spec: {compositeTypeRef: {apiVersion: example.org/v1, kind: XStack}}
---
apiVersion: apiextensions.crossplane.io/v1
kind: CompositionRevision
metadata:
  name: stack-1
  labels: {crossplane.io/composition-name: stack}
  ownerReferences: [{apiVersion: v1, kind: Composition, name: stack, uid: stack-composition, controller: true}]
spec:
  revision: 1
  compositeTypeRef: {apiVersion: example.org/v1, kind: XStack}
  mode: Pipeline
  pipeline: [{step: render, functionRef: {name: templates}}]
