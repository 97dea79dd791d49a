#!/bin/sh
# The Workspace example with four claims, which is one more than the brake lets lose resources.
set -eu

kubectl apply -f manifests/examples/definition.yaml
kubectl wait --for=condition=Offered -f manifests/examples/definition.yaml
kubectl apply -f manifests/examples/composition.yaml -f "$MANUAL/four-workspaces.yaml"
kubectl wait --for=condition=Ready --timeout=60s -f "$MANUAL/four-workspaces.yaml"
