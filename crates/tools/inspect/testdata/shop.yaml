# A claim, its XR, a nested XR, and a managed resource that fails. Every secret value is "hunter2".
apiVersion: example.org/v1
kind: App
metadata: {name: shop, namespace: team, uid: claim}
spec:
  resourceRef: {apiVersion: example.org/v1, kind: XApp, name: shop-x}
  writeConnectionSecretToRef: {name: shop}
status:
  conditions:
    - {type: Synced, status: "True"}
    - {type: Ready, status: "False", reason: Waiting, message: "Waiting for XApp shop-x, which is not synced. Failing: Instance shop-instance: create failed: quota exceeded"}
  crossplane:
    failing: {apiVersion: cloud.io/v1, kind: Instance, name: shop-instance, message: "create failed: quota exceeded"}
---
apiVersion: example.org/v1
kind: XApp
metadata: {name: shop-x, uid: app}
spec:
  region: north
  claimRef: {apiVersion: example.org/v1, kind: App, namespace: team, name: shop}
  compositionRef: {name: app}
  compositionRevisionRef: {name: app-2}
  writeConnectionSecretToRef: {namespace: system, name: shop-x}
  resourceRefs:
    - {apiVersion: v1, kind: ConfigMap, namespace: team, name: shop-settings}
    - {apiVersion: example.org/v1, kind: XDatabase, name: shop-db}
    - {apiVersion: v1, kind: ConfigMap}
status:
  conditions:
    - type: Synced
      status: "False"
      reason: ReconcileError
      message: 'Unsynced resources: record. record: patches[0] (FromCompositeFieldPath) failed: "status.host" is not set, and policy.fromFieldPath is Required'
    - {type: Ready, status: "False", reason: Creating, message: "Unready resources: database, record. Failing: Instance shop-instance: create failed: quota exceeded"}
  crossplane:
    pendingResources: [{resourceName: record, operation: Create, reason: status.host is not set}]
    unreadyResources: [database, record]
    failing: {apiVersion: cloud.io/v1, kind: Instance, name: shop-instance, message: "create failed: quota exceeded"}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: shop-settings
  namespace: team
  labels: {crossplane.io/in-use: "true"}
  annotations: {crossplane.io/composition-resource-name: settings}
  ownerReferences: [{kind: XApp, name: shop-x, uid: app, controller: true}]
data: {region: north}
---
apiVersion: protection.crossplane.io/v1beta1
kind: Usage
metadata: {name: keep, namespace: team}
spec:
  of: {apiVersion: v1, kind: ConfigMap, resourceRef: {name: shop-settings}}
  reason: The audit needs it
---
apiVersion: example.org/v1
kind: XDatabase
metadata:
  name: shop-db
  uid: database
  annotations: {crossplane.io/composition-resource-name: database}
  ownerReferences: [{kind: XApp, name: shop-x, uid: app, controller: true}]
spec:
  compositionRef: {name: database}
  compositionRevisionRef: {name: database-1}
  writeConnectionSecretToRef: {namespace: system, name: shop-db}
  resourceRefs: [{apiVersion: cloud.io/v1, kind: Instance, name: shop-instance}]
status:
  conditions:
    - {type: Synced, status: "True"}
    - {type: Ready, status: "False", reason: Creating, message: "Unready resources: instance. Failing: Instance shop-instance: create failed: quota exceeded"}
  crossplane:
    unreadyResources: [instance]
    failing: {apiVersion: cloud.io/v1, kind: Instance, name: shop-instance, message: "create failed: quota exceeded"}
---
apiVersion: cloud.io/v1
kind: Instance
metadata:
  name: shop-instance
  annotations: {crossplane.io/composition-resource-name: instance}
  ownerReferences: [{apiVersion: example.org/v1, kind: XDatabase, name: shop-db, uid: database, controller: true}]
spec:
  writeConnectionSecretToRef: {namespace: system, name: shop-instance}
status:
  conditions:
    - {type: Synced, status: "False", reason: ReconcileError, message: "create failed: quota exceeded"}
    - {type: Ready, status: "False", reason: Creating}
---
apiVersion: v1
kind: Secret
metadata: {name: shop-instance, namespace: system}
data: {attribute.password: aHVudGVyMg==, username: aHVudGVyMg==}
---
apiVersion: v1
kind: Secret
metadata: {name: shop-db, namespace: system, ownerReferences: [{uid: database, controller: true}]}
data: {password: aHVudGVyMg==, port: aHVudGVyMg==, user: aHVudGVyMg==}
---
apiVersion: v1
kind: Secret
metadata: {name: shop-x, namespace: system, ownerReferences: [{uid: app, controller: true}]}
data: {password: aHVudGVyMg==, token: aHVudGVyMg==}
---
apiVersion: v1
kind: Secret
metadata: {name: shop, namespace: team, ownerReferences: [{uid: claim, controller: true}]}
data: {password: aHVudGVyMg==, token: aHVudGVyMg==}
---
apiVersion: apiextensions.crossplane.io/v1
kind: CompositeResourceDefinition
metadata: {name: xapps.example.org}
spec:
  group: example.org
  names: {kind: XApp, plural: xapps}
  claimNames: {kind: App, plural: apps}
  connectionSecretKeys: [password, host, url]
  versions: []
status:
  conditions: [{type: Established, status: "True"}, {type: Offered, status: "True"}]
---
apiVersion: apiextensions.crossplane.io/v1
kind: CompositeResourceDefinition
metadata: {name: xdatabases.example.org}
spec: {group: example.org, names: {kind: XDatabase, plural: xdatabases}, versions: []}
---
apiVersion: apiextensions.crossplane.io/v1alpha1
kind: ManagedResourceDefinition
metadata: {name: instances.cloud.io}
spec:
  group: cloud.io
  names: {kind: Instance, plural: instances}
  versions: [{name: v1}]
  connectionDetails:
    - {name: attribute.password, description: The administrator's password}
    - {name: endpoint, description: Where it listens}
---
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: app, uid: app-composition, labels: {tier: paid}}
spec:
  compositeTypeRef: {apiVersion: example.org/v1, kind: XApp}
  writeConnectionSecretsToNamespace: system
  resources:
    - name: database
      base: {apiVersion: example.org/v1, kind: XDatabase}
      connectionDetails:
        - fromConnectionSecretKey: password
        - fromConnectionSecretKey: host
        - fromConnectionSecretKey: port
---
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: app-cheap, uid: cheap}
spec:
  compositeTypeRef: {apiVersion: example.org/v1, kind: XApp}
  mode: Pipeline
  pipeline:
    - step: resources
      functionRef: {name: patch-and-transform}
      input:
        apiVersion: pt.fn.crossplane.io/v1beta1
        kind: Resources
        resources:
          - name: instance
            base: {apiVersion: cloud.io/v1, kind: Instance}
            patches: [{type: FromEnvironmentFieldPath}]
            connectionDetails: [{name: host, type: FromConnectionSecretKey, fromConnectionSecretKey: endpoint}]
    - {step: extras, functionRef: {name: templates}}
---
apiVersion: apiextensions.crossplane.io/v1
kind: CompositionRevision
metadata:
  name: app-1
  labels: {crossplane.io/composition-name: app, channel: stable}
  ownerReferences: [{apiVersion: v1, kind: Composition, name: app, uid: app-composition, controller: true}]
spec: {revision: 1, compositeTypeRef: {apiVersion: example.org/v1, kind: XApp}}
---
apiVersion: apiextensions.crossplane.io/v1
kind: CompositionRevision
metadata:
  name: app-2
  labels: {crossplane.io/composition-name: app}
  ownerReferences: [{apiVersion: v1, kind: Composition, name: app, uid: app-composition, controller: true}]
spec:
  revision: 2
  compositeTypeRef: {apiVersion: example.org/v1, kind: XApp}
  resources:
    - name: settings
      base: {apiVersion: v1, kind: ConfigMap}
      patches:
        - {fromFieldPath: spec.region, toFieldPath: data.region, policy: {fromFieldPath: Required}}
        - {fromFieldPath: spec.claimRef.namespace, toFieldPath: metadata.namespace}
      readinessChecks: [{type: None}]
    - name: database
      base: {apiVersion: example.org/v1, kind: XDatabase}
      patches: [{type: ToCompositeFieldPath, fromFieldPath: status.address, toFieldPath: status.host}]
      connectionDetails:
        - fromConnectionSecretKey: password
        - fromConnectionSecretKey: host
        - fromConnectionSecretKey: port
    - name: record
      base: {apiVersion: v1, kind: ConfigMap}
      patches: [{fromFieldPath: status.host, toFieldPath: data.host, policy: {fromFieldPath: Required}}]
      readinessChecks: [{type: None}]
---
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: database, uid: database-composition}
spec:
  compositeTypeRef: {apiVersion: example.org/v1, kind: XDatabase}
  resources:
    - name: instance
      base: {apiVersion: cloud.io/v1, kind: Instance, spec: {writeConnectionSecretToRef: {name: instance}}}
      connectionDetails:
        - {name: password, fromConnectionSecretKey: attribute.password}
        - {name: user, fromConnectionSecretKey: username}
        - {name: port, value: hunter2}
    - name: replica
      base: {apiVersion: cloud.io/v1, kind: Instance}
      connectionDetails: [{name: reader, fromConnectionSecretKey: endpoint}]
---
apiVersion: apiextensions.crossplane.io/v1
kind: CompositionRevision
metadata:
  name: database-1
  labels: {crossplane.io/composition-name: database}
  ownerReferences: [{apiVersion: v1, kind: Composition, name: database, uid: database-composition, controller: true}]
spec:
  revision: 1
  compositeTypeRef: {apiVersion: example.org/v1, kind: XDatabase}
  resources:
    - name: instance
      base: {apiVersion: cloud.io/v1, kind: Instance}
      connectionDetails:
        - {name: password, fromConnectionSecretKey: attribute.password}
        - {name: user, fromConnectionSecretKey: username}
        - {name: host, fromFieldPath: status.atProvider.address}
        - {name: port, value: hunter2}
