#!/bin/sh
# Usage: hermetic.sh CMD...
#
# Runs CMD with the programs that tests start replaced by stubs that fail. A test that needs one
# and is not marked so then fails on every machine, and not only on one that lacks the program.
set -eu

stubs=$(mktemp -d)
trap 'rm -rf "$stubs"' EXIT
trap 'exit 130' INT TERM
for program in etcd kube-apiserver kube-controller-manager kubectl helm cosign vault prometheus promtool docker-registry bwrap; do
  cat >"$stubs/$program" <<EOF
#!/bin/sh
echo 'a test that starts $program must be marked #[ignore = "needs ..."]; see docs/reference/testing.md' >&2
exit 1
EOF
  chmod +x "$stubs/$program"
done
unset KUBEBUILDER_ASSETS
PATH=$stubs:$PATH "$@"
