# Records who leads, every write by Crossplane's pods, and the life of every ConfigMap.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived, ResponseStarted]
omitManagedFields: true
rules:
  - level: None
    verbs: [get, list, watch]
  - level: RequestResponse
    namespaces: [crossplane-system]
    resources: [{group: coordination.k8s.io, resources: [leases], resourceNames: [crossplane-leader-election-core]}]
  - level: Request
    verbs: [create, delete]
    resources: [{group: "", resources: [configmaps]}]
  - level: Metadata
    userGroups: ["system:serviceaccounts:crossplane-system"]
  - level: None
