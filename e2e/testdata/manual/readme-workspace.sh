#!/bin/sh
# The README's workspace, ready.
set -eu

kubectl apply -f manifests/examples/definition.yaml
kubectl wait --for=condition=Offered -f manifests/examples/definition.yaml
kubectl apply -f manifests/examples/composition.yaml -f manifests/examples/claim.yaml
kubectl wait --for=condition=Ready --timeout=60s workspace/payments
