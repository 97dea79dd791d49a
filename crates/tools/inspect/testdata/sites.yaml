# Pipelines: a cluster-scoped XR that composes a namespaced one.
apiVersion: example.org/v1
kind: XFleet
metadata: {name: all, uid: fleet}
spec:
  crossplane:
    compositionRef: {name: fleet}
    resourceRefs:
      - {apiVersion: example.org/v1, kind: XSite, namespace: team, name: blog}
      - {apiVersion: retired.io/v1, kind: Counter, name: visits}
status:
  conditions: [{type: Ready, status: "False", reason: Creating, message: "Unready resources: blog, visits"}]
  crossplane: {unreadyResources: [blog, visits]}
---
apiVersion: example.org/v1
kind: XSite
metadata: {name: blog, namespace: team, uid: site, annotations: {crossplane.io/composition-resource-name: blog}}
spec:
  crossplane:
    compositionRef: {name: site}
    compositionRevisionRef: {name: site-1}
    resourceRefs:
      - {apiVersion: cloud.io/v1, kind: Bucket, name: blog-files}
      - {apiVersion: v1, kind: ConfigMap, name: blog-page}
      - {apiVersion: v1, kind: ConfigMap, name: blog-style}
status:
  conditions: [{type: Ready, status: "False", reason: Creating, message: "Unready resources: page"}]
  crossplane: {unreadyResources: [page]}
---
apiVersion: cloud.io/v1
kind: Bucket
metadata: {name: blog-files, namespace: team, annotations: {crossplane.io/composition-resource-name: files}}
spec: {writeConnectionSecretToRef: {name: blog-files}}
status:
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Secret
metadata: {name: blog-files, namespace: team}
data: {key: aHVudGVyMg==}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: blog-page, namespace: team, annotations: {crossplane.io/composition-resource-name: page}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: blog-style, namespace: team, annotations: {crossplane.io/composition-resource-name: style}}
---
apiVersion: apiextensions.crossplane.io/v1
kind: CompositeResourceDefinition
metadata: {name: xsites.example.org}
spec: {group: example.org, scope: Namespaced, names: {kind: XSite, plural: xsites}, versions: []}
---
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: site, uid: site-composition}
spec: {compositeTypeRef: {apiVersion: example.org/v1, kind: XSite}}
---
apiVersion: apiextensions.crossplane.io/v1
kind: CompositionRevision
metadata:
  name: site-1
  labels: {crossplane.io/composition-name: site}
  ownerReferences: [{apiVersion: v1, kind: Composition, name: site, uid: site-composition, controller: true}]
spec:
  revision: 1
  compositeTypeRef: {apiVersion: example.org/v1, kind: XSite}
  mode: Pipeline
  pipeline: [{step: render, functionRef: {name: templates}}]
