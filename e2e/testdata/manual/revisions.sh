#!/bin/sh
# Three Sites and one edit of their Composition, which the Manual one does not follow.
set -eu

kubectl apply -f manifests/examples/pipeline/definition.yaml
kubectl wait --for=condition=Established -f manifests/examples/pipeline/definition.yaml
kubectl apply -f "$MANUAL/revisions-composition.yaml" -f "$MANUAL/revisions-sites.yaml"
kubectl wait --for=condition=Ready -f "$MANUAL/revisions-sites.yaml"

sed 's/<h1>/<h1>Welcome to /' "$MANUAL/revisions-composition.yaml" | kubectl apply -f -
for site in blog docs; do
  kubectl wait "configmap/$site" --for=jsonpath='{.data.index}'="<h1>Welcome to $site</h1>"
done
