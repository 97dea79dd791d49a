#!/usr/bin/env bash
# Usage: image.sh PROGRAM NAME:TAG OUT.tar
#
# Makes Crossplane's image from a build of it. CA_ROOTS names the authorities that the image trusts;
# the default is this machine's.
set -euo pipefail
here=$(dirname "${BASH_SOURCE[0]}")
roots=${CA_ROOTS:-/etc/ssl/certs/ca-certificates.crt}
[[ -f $roots ]] || { echo "error: $roots does not exist; name a PEM bundle of authorities in CA_ROOTS" >&2; exit 1; }

root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
install -D --strip "$1" "$root/bin/crossplane"
install -D -m 644 "$roots" "$root/etc/ssl/certs/ca-certificates.crt"
install -D -m 644 -t "$root/crds" "$here"/../manifests/crds/*.yaml
"$here/oci.sh" "$2" "$3" "$root" /bin/crossplane
