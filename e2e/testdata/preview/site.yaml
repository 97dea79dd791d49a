# DELETE ConfigMap default/old-logo
# Site default/hello, with Composition site
#   page
#     spec.pipeline[0]: function-patch-and-transform
#       + XR.status.page: "old-page"
#       + resources.page.(ready): true
#       + resources.page.apiVersion: "v1"
#       + resources.page.data[index.html]: "<h1>Hello</h1>"
#       + resources.page.kind: "ConfigMap"
#   account
#     spec.pipeline[1]: function-patch-and-transform
#       + resources.account.(ready): true
#       + resources.account.apiVersion: "v1"
#       + resources.account.automountServiceAccountToken: false
#       + resources.account.kind: "ServiceAccount"
---
apiVersion: platform.example.org/v1
kind: Site
metadata:
  finalizers:
  - composite.apiextensions.crossplane.io
  labels:
    crossplane.io/composite: hello
  name: hello
  namespace: default
spec:
  crossplane:
    compositionRef:
      name: site
    compositionUpdatePolicy: Automatic
    resourceRefs:
    - apiVersion: v1
      kind: ConfigMap
      name: old-page
    - apiVersion: v1
      kind: ServiceAccount
      name: hello-520ef543cec8
  title: Hello
status:
  conditions:
  - reason: Available
    status: "True"
    type: Ready
  page: old-page
---
apiVersion: v1
data:
  index.html: <h1>Hello</h1>
kind: ConfigMap
metadata:
  annotations:
    crossplane.io/composition-resource-name: page
  labels:
    crossplane.io/composite: hello
  name: old-page
  namespace: default
  ownerReferences:
  - apiVersion: platform.example.org/v1
    blockOwnerDeletion: true
    controller: true
    kind: Site
    name: hello
    uid: 2f4166b4-5205-55ef-b4bc-7e17e2231f3c
---
apiVersion: v1
automountServiceAccountToken: false
kind: ServiceAccount
metadata:
  annotations:
    crossplane.io/composition-resource-name: account
  generateName: hello-
  labels:
    crossplane.io/composite: hello
  name: hello-520ef543cec8
  namespace: default
  ownerReferences:
  - apiVersion: platform.example.org/v1
    blockOwnerDeletion: true
    controller: true
    kind: Site
    name: hello
    uid: 2f4166b4-5205-55ef-b4bc-7e17e2231f3c
