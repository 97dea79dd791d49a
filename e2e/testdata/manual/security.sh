#!/bin/sh
# A tenant's XR that names a ConfigMap which is somebody else's.
set -eu

kubectl create namespace shop
kubectl -n shop create configmap orders
kubectl apply -f - <<EOF
apiVersion: apiextensions.crossplane.io/v2
kind: CompositeResourceDefinition
metadata: {name: apps.example.org}
spec:
  scope: Namespaced
  group: example.org
  names: {kind: App, plural: apps}
  versions:
    - name: v1
      served: true
      referenceable: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                settings: {type: string}
EOF
kubectl wait --for=condition=Established xrd/apps.example.org
kubectl apply -f - <<EOF
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: app}
spec:
  compositeTypeRef: {apiVersion: example.org/v1, kind: App}
  mode: Resources
  resources:
    - name: settings
      base: {apiVersion: v1, kind: ConfigMap}
      patches:
        - {fromFieldPath: spec.settings, toFieldPath: metadata.name}
      readinessChecks:
        - type: None
EOF
kubectl apply -f - <<EOF
apiVersion: example.org/v1
kind: App
metadata: {namespace: shop, name: mine}
spec: {settings: orders}
EOF
kubectl -n shop wait --for=jsonpath='{.status.crossplane.pendingResources[0].resourceName}'=settings --timeout=60s app/mine
