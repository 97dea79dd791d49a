#!/usr/bin/env bash
# Usage: oci.sh NAME:TAG OUT.tar ROOT ENTRYPOINT [ARG...]
#
# Packs the folder ROOT into an OCI archive of one layer, which runs as user 65532. The shared
# libraries of ENTRYPOINT, if it has any, are first copied into ROOT. Equal input gives equal output.
set -euo pipefail
umask 022
name=$1 out=$2 root=$3
shift 3
[[ $name =~ ^[a-z0-9][a-z0-9._:/-]*:[A-Za-z0-9._-]+$ ]] || { echo "error: '$name' is not NAME:TAG" >&2; exit 1; }

{ ldd "$root$1" 2>/dev/null || true; } | { grep -o '/[^ ]*' || true; } | while read -r library; do
  install -D -m 755 "$library" "$root$library"
done

layout=$(mktemp -d)
trap 'rm -rf "$layout"' EXIT
mkdir -p "$layout/blobs/sha256"

pack() { tar --sort=name --mtime=@0 --owner=0 --group=0 --numeric-owner --mode=u=rwX,go=rX --create "$@"; }
digest() { sha256sum | cut -d' ' -f1; }

# Stores its input as a blob of this media type, and prints the fields of its descriptor.
blob() {
  local sum
  sum=$(tee "$layout/new" | digest)
  printf '"mediaType":"application/vnd.oci.image.%s","digest":"sha256:%s","size":%s' "$1" "$sum" "$(wc -c <"$layout/new")"
  mv "$layout/new" "$layout/blobs/sha256/$sum"
}

case $(uname -m) in
  x86_64) architecture=amd64 ;;
  aarch64) architecture=arm64 ;;
  *) architecture=$(uname -m) ;;
esac
entrypoint=$(printf '"%s",' "$@")

pack -C "$root" -f "$layout/layer" .
layer=$(gzip --no-name <"$layout/layer" | blob layer.v1.tar+gzip)
config=$(printf '{"os":"linux","architecture":"%s","config":{"User":"65532","Entrypoint":[%s],"Env":["PATH=/bin"]},"rootfs":{"type":"layers","diff_ids":["sha256:%s"]}}' \
  "$architecture" "${entrypoint%,}" "$(digest <"$layout/layer")" | blob config.v1+json)
manifest=$(printf '{"schemaVersion":2,"mediaType":"application/vnd.oci.image.manifest.v1+json","config":{%s},"layers":[{%s}]}' \
  "$config" "$layer" | blob manifest.v1+json)
printf '{"schemaVersion":2,"manifests":[{%s,"annotations":{"io.containerd.image.name":"%s","org.opencontainers.image.ref.name":"%s"}}]}' \
  "$manifest" "$name" "${name##*:}" >"$layout/index.json"
printf '{"imageLayoutVersion":"1.0.0"}' >"$layout/oci-layout"
pack -C "$layout" -f - oci-layout index.json blobs >"$out"
