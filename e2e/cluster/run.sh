#!/usr/bin/env bash
# Usage: run.sh IMAGE.tar CMD...
#
# Runs CMD against a cluster that can run pods, which TEST_KUBECONFIG and TEST_IMAGE describe to it.
# Unless the caller has set those, that is a new one-node cluster, into which IMAGE.tar is loaded.
# Where there can be none, CMD is skipped, which with CI=true is a failure.
set -euo pipefail
here=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
image=$1
shift

if [[ -n ${TEST_KUBECONFIG:-} ]]; then
  : "${TEST_IMAGE:?name the image under test, as that cluster can pull it}"
  exec "$@"
fi

CLUSTER_STATE=$(mktemp -d -t crossplane-cluster.XXXXXX)
export CLUSTER_STATE CLUSTER_AUDIT=$here/audit-policy.yaml
if ! lack=$("$here/cluster.sh" check-host 2>&1 &&
  "$here/../../scripts/tools.sh" "$here/../../.tools" kubelet kube-proxy kube-scheduler coredns 2>&1); then
  rmdir "$CLUSTER_STATE"
  printf '%s\n' "SKIPPED: $*" "$lack" "docs/reference/testing.md says how to name a cluster of your own." >&2
  [[ ${CI:-} != true ]]
  exit
fi

finish() {
  local status=$?
  "$here/cluster.sh" down
  if ((status == 0)); then rm -rf "$CLUSTER_STATE"; else echo "The cluster's logs are in $CLUSTER_STATE" >&2; fi
}
trap finish EXIT
"$here/cluster.sh" up
"$here/cluster.sh" import "$image" >/dev/null
name=$(tar -xOf "$image" index.json | sed -E 's/.*"io.containerd.image.name":"([^"]+)".*/\1/')
"$here/cluster.sh" exec -- env TEST_KUBECONFIG="$CLUSTER_STATE/k8s-state/kubeconfig" TEST_IMAGE="$name" "$@"
