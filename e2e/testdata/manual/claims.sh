#!/bin/sh
# The claim Database, with a ConfigMap in the place of a provider's resource.
set -eu

kubectl apply -f "$MANUAL/claims.yaml"
kubectl wait --for=condition=Offered xrd/xdatabases.example.org
