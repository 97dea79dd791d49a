#!/usr/bin/env bash
# Usage: image.sh PROGRAM NAME:TAG OUT.tar
#        image.sh check-host
#
# Makes Crossplane's image from a build of it, or only says what this machine lacks for that. CA_ROOTS
# names the authorities that the image trusts; the default is this machine's.
set -euo pipefail
here=$(dirname "${BASH_SOURCE[0]}")

die() { echo "error: $*" >&2; exit 1; }

# Where Debian, Red Hat and SUSE keep them.
system_roots() {
  local file
  for file in /etc/ssl/certs/ca-certificates.crt /etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem /etc/ssl/ca-bundle.pem; do
    [[ ! -f $file ]] || break
  done
  echo "$file"
}

"$here/libc.sh" resolves-alone ||
  die "an image made with $(getconf GNU_LIBC_VERSION) would resolve no names; use glibc 2.34 or later, or the Dockerfile"
roots=${CA_ROOTS:-$(system_roots)}
[[ -f $roots ]] || die "$roots does not exist; name a PEM bundle of authorities in CA_ROOTS"
for tool in strip tar gzip; do
  command -v "$tool" >/dev/null || die "making an image needs $tool; install it"
done
[[ $1 != check-host ]] || exit 0

root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
install -D --strip "$1" "$root/bin/crossplane"
install -D -m 644 "$roots" "$root/etc/ssl/certs/ca-certificates.crt"
# Without this file, glibc 2.34 asks DNS first and ignores a pod's hostAliases.
echo "hosts: files dns" >"$root/etc/nsswitch.conf"
install -D -m 644 -t "$root/crds" "$here"/../manifests/crds/*.yaml
"$here/oci.sh" "$2" "$3" "$root" /bin/crossplane
