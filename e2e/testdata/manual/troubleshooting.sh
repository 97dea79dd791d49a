#!/bin/sh
# An XR whose compositionRef has a typo.
set -eu

kubectl apply -f manifests/examples/definition.yaml
kubectl wait --for=condition=Established -f manifests/examples/definition.yaml
kubectl apply -f manifests/examples/composition.yaml
kubectl apply -f - <<EOF
apiVersion: platform.example.org/v1
kind: XWorkspace
metadata: {name: search}
spec:
  team: search
  compositionRef: {name: workspaces}
EOF
kubectl wait --for=condition=Synced=False --timeout=60s xworkspace/search
