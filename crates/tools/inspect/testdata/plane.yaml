# A control plane that lacks a replica, and whose provider cannot start. Tests fill in the capitals.
apiVersion: apps/v1
kind: Deployment
metadata: {name: crossplane, namespace: control}
spec:
  replicas: 2
  selector: {matchLabels: {app: crossplane}}
  template: {spec: {containers: [{args: [core, start]}]}}
status: {readyReplicas: 1}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: unrelated, namespace: control}
---
apiVersion: v1
kind: Pod
metadata: {name: crossplane-a, namespace: control, labels: {app: crossplane}}
spec: {nodeName: north}
status: {conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata: {name: crossplane-b, namespace: control, labels: {app: crossplane}}
spec: {nodeName: south}
status:
  conditions: [{type: Ready, status: "False"}]
  containerStatuses: [{name: crossplane, restartCount: 4, state: {waiting: {reason: CrashLoopBackOff}}}]
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: core, namespace: control}
spec: {holderIdentity: crossplane-a_00ff_1, leaseDurationSeconds: 5, acquireTime: "ACQUIRED", renewTime: "RENEWED"}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: crossplane}
webhooks:
  - {failurePolicy: Fail, clientConfig: {service: {namespace: control, name: crossplane-webhooks}, caBundle: CERTIFICATE}}
  - {failurePolicy: Ignore, clientConfig: {service: {namespace: control, name: crossplane-webhooks}, caBundle: CERTIFICATE}}
---
apiVersion: v1
kind: Secret
metadata: {name: crossplane-root-ca, namespace: control}
data: {tls.crt: CERTIFICATE, tls.key: aHVudGVyMg==}
---
apiVersion: pkg.crossplane.io/v1
kind: Provider
metadata: {name: cloud}
spec: {package: example.org/cloud:v1}
status:
  currentRevision: cloud-1
  conditions:
    - {type: Installed, status: "True"}
    - {type: Healthy, status: "False", reason: UnhealthyPackageRevision, message: its Deployment is not available}
---
apiVersion: pkg.crossplane.io/v1
kind: ProviderRevision
metadata: {name: cloud-1}
status:
  conditions:
    - {type: RevisionHealthy, status: "True"}
    - {type: RuntimeHealthy, status: "False", reason: UnhealthyPackageRevision, message: its Deployment is not available}
---
apiVersion: v1
kind: Pod
metadata: {name: cloud-1-a, namespace: control, labels: {pkg.crossplane.io/revision: cloud-1}}
status:
  conditions: [{type: Ready, status: "False"}]
  containerStatuses: [{name: runtime, state: {waiting: {reason: ImagePullBackOff, message: no such image}}}]
---
apiVersion: pkg.crossplane.io/v1
kind: Function
metadata: {name: templates}
spec: {package: example.org/templates:v2}
status:
  conditions: [{type: Installed, status: "True"}, {type: Healthy, status: "True"}]
