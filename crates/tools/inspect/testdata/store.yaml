# A namespaced XR whose pipeline composes one managed resource. All of it is ready and healthy.
apiVersion: example.org/v1
kind: XStore
metadata: {name: orders, namespace: team, uid: store, creationTimestamp: "2026-01-01T09:00:00Z"}
spec:
  crossplane:
    compositionRef: {name: store}
    compositionRevisionRef: {name: store-1}
    resourceRefs: [{apiVersion: cloud.io/v1, kind: Queue, name: orders-queue}]
status:
  conditions: [{type: Synced, status: "True"}, {type: Ready, status: "True"}]
  crossplane: {lastComposed: {revision: store-1}}
---
apiVersion: cloud.io/v1
kind: Queue
metadata:
  name: orders-queue
  namespace: team
  creationTimestamp: "2026-01-01T09:00:01Z"
  labels: {crossplane.io/composite: orders}
  annotations: {crossplane.io/composition-resource-name: queue}
  ownerReferences: [{apiVersion: example.org/v1, kind: XStore, name: orders, uid: store, controller: true}]
status:
  conditions: [{type: Synced, status: "True"}, {type: Ready, status: "True"}]
---
apiVersion: apiextensions.crossplane.io/v1
kind: CompositeResourceDefinition
metadata: {name: xstores.example.org}
spec: {group: example.org, scope: Namespaced, names: {kind: XStore, plural: xstores}, versions: []}
status:
  conditions: [{type: Established, status: "True"}]
---
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: store, uid: store-composition}
spec: {compositeTypeRef: {apiVersion: example.org/v1, kind: XStore}}
---
apiVersion: apiextensions.crossplane.io/v1
kind: CompositionRevision
metadata:
  name: store-1
  labels: {crossplane.io/composition-name: store}
  ownerReferences: [{apiVersion: v1, kind: Composition, name: store, uid: store-composition, controller: true}]
spec:
  revision: 1
  compositeTypeRef: {apiVersion: example.org/v1, kind: XStore}
  mode: Pipeline
  pipeline: [{step: render, functionRef: {name: templates}}]
---
apiVersion: pkg.crossplane.io/v1
kind: Function
metadata: {name: templates}
status:
  currentRevision: templates-1
  conditions: [{type: Installed, status: "True"}, {type: Healthy, status: "True"}]
---
apiVersion: pkg.crossplane.io/v1
kind: FunctionRevision
metadata: {name: templates-1, labels: {pkg.crossplane.io/package: templates}}
spec: {image: registry.test/templates:v2}
status:
  conditions: [{type: RevisionHealthy, status: "True"}, {type: RuntimeHealthy, status: "True"}]
---
apiVersion: pkg.crossplane.io/v1
kind: Provider
metadata: {name: cloud}
status:
  currentRevision: cloud-1
  conditions: [{type: Installed, status: "True"}, {type: Healthy, status: "True"}]
---
apiVersion: pkg.crossplane.io/v1
kind: ProviderRevision
metadata: {name: cloud-1}
status:
  conditions: [{type: RevisionHealthy, status: "True"}, {type: RuntimeHealthy, status: "True"}]
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: queues.cloud.io
  ownerReferences: [{apiVersion: pkg.crossplane.io/v1, kind: ProviderRevision, name: cloud-1, controller: true}]
