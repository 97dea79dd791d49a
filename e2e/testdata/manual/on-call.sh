#!/bin/sh
# Five claims: one is pinned, three have lost a resource to a new revision, and one has a typo.
set -eu

sh "$MANUAL/four-workspaces.sh"
kubectl patch workspace ledger --type=merge -p '{"spec": {"compositionUpdatePolicy": "Manual"}}'
kubectl wait --for=jsonpath='{.spec.compositionUpdatePolicy}'=Manual --timeout=60s xworkspace -l crossplane.io/claim-name=ledger
kubectl patch composition workspace --type=json -p '[
  {"op": "add", "path": "/metadata/annotations/crossplane.io~1allow-removal", "value": "access"},
  {"op": "remove", "path": "/spec/resources/2"}
]'
for team in search billing payments; do
  kubectl wait --for=delete --timeout=60s "rolebinding/$team" -n "team-$team"
done
crossplane core wait workspaces --all
kubectl apply -f - <<EOF
apiVersion: platform.example.org/v1
kind: Workspace
metadata: {name: reports, namespace: default}
spec:
  team: reports
  compositionRef: {name: workspaces}
EOF
kubectl wait --for=jsonpath='{.status.crossplane.failing.kind}'=XWorkspace --timeout=60s workspace/reports
