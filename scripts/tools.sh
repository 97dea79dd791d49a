#!/bin/sh
# Usage: tools.sh DIR PROGRAM...
#
# Puts into DIR/bin each PROGRAM that is neither in $KUBEBUILDER_ASSETS nor on PATH. It comes from
# a conda client if there is one, or for Prometheus and bubblewrap from apt, and else from its maker's release, checked
# against the checksum below. Nothing outside DIR is needed afterwards, and nothing needs root.
#
# `crossplane local install` runs a copy of this file that is compiled into the program.
set -eu

RUST=1.95
KUBERNETES=1.34.3
ETCD=3.5.25
HELM=4.2.0
COSIGN=3.0.4
VAULT=1.21.4
PROMETHEUS=3.5.0
SHELLCHECK=0.11.0
CARGO_DENY=0.19.0

say() { printf '%s\n' "$*" >&2; }

die() {
  say "error: $*"
  exit 1
}

have() { command -v "$1" >/dev/null 2>&1; }

is_present() {
  [ ! -x "$dir/bin/$1" ] || return 0
  case $1 in
    # rustup's cargo is on PATH even when no toolchain is behind it.
    cargo) cargo --version >/dev/null 2>&1 ;;
    *) have "$1" || { [ -n "${KUBEBUILDER_ASSETS:-}" ] && [ -x "$KUBEBUILDER_ASSETS/$1" ]; } ;;
  esac
}

# The executables that make up a program. The one that `is_present` looks for comes last.
executables() {
  case $1 in
    cargo) echo rustc rustdoc rustfmt cargo-fmt clippy-driver cargo-clippy cargo ;;
    *) echo "$1" ;;
  esac
}

conda_package() {
  case $1 in
    etcd) echo "etcd>=3.4.16,<3.7" ;;
    kube-apiserver | kube-controller-manager | kube-scheduler) echo "kubernetes-server=$KUBERNETES" ;;
    kubectl) echo "kubernetes-client=$KUBERNETES" ;;
    kubelet | kube-proxy) echo "kubernetes-node=$KUBERNETES" ;;
    coredns) echo coredns ;;
    bwrap) echo bubblewrap ;;
    helm) echo "kubernetes-helm=$HELM" ;;
    cosign) echo "cosign=$COSIGN" ;;
    vault) echo "vault=$VAULT" ;;
    shellcheck) echo "shellcheck=$SHELLCHECK" ;;
    cargo) echo "rust=$RUST" ;;
    cargo-deny) echo "cargo-deny=$CARGO_DENY" ;;
    # conda-forge's package is years old, and lacks promtool.
    prometheus | promtool) ;;
    *) die "there is no known source for $1" ;;
  esac
}

# Installs all the programs in one transaction, since solving is what takes the time.
from_conda() {
  client=$1
  shift
  programs=
  for program; do [ -z "$(conda_package "$program")" ] || programs="${programs:+$programs }$program"; done
  [ -n "$programs" ] || return 0
  set --
  for program in $programs; do set -- "$@" "$(conda_package "$program")"; done
  verb=create
  [ ! -d "$dir/conda/conda-meta" ] || verb=install
  say "Installing $programs with $client"
  "$client" "$verb" --yes --quiet --prefix "$dir/conda" --override-channels \
    --channel conda-forge "$@" >&2 || return 1
  for program in $programs; do
    for executable in $(executables "$program"); do
      [ -x "$dir/conda/bin/$executable" ] || return 1
      ln -sf "../conda/bin/$executable" "$dir/bin/$executable" || return 1
    done
  done
}

# Unpacks a program from the distribution's package, which apt verifies. Installing that would need
# root, and start Prometheus. Newer distributions have promtool in a package of its own.
from_apt() {
  case $1 in
    prometheus | promtool) packages="$1 prometheus" ;;
    bwrap) packages=bubblewrap ;;
    *) return 1 ;;
  esac
  have apt-get || return 1
  for package in $packages; do
    (cd "$scratch" && apt-get download --quiet "$package") >/dev/null 2>&1 || continue
    say "Unpacking $1 from the package $package"
    dpkg-deb --extract "$scratch/${package}_"*.deb "$scratch/$package" &&
      mv -f "$scratch/$package/usr/bin/$1" "$dir/bin/$1"
    return
  done
  return 1
}

checksum() {
  case $1 in
    etcd/linux/amd64) echo 168af82b59772e1811a9af7b358d42f5c6df44e0d9767afb006ecf12c4bbd607 ;;
    etcd/linux/arm64) echo 419dce0b679df31cc45201ef2449b7a6a48e9d241af01741957c9ac86a35badc ;;
    kube-apiserver/linux/amd64) echo 3f676e71f2c933bc7cabb771f7c8d1c07803fcf1475affc9844587d780baee24 ;;
    kube-apiserver/linux/arm64) echo b414b6554f1d20d778f0f68011d99a2d20045f850dd495fe86e82c131a104bbf ;;
    kube-controller-manager/linux/amd64) echo 17fcb41d1dd2217b104d3069aeec173475a2cf06c26e69582ea3971093114df8 ;;
    kube-controller-manager/linux/arm64) echo 5883f9ee65d3a33a6fd80fcade70dd76cd8ff36bd964bd5d5d5b448f431517b1 ;;
    kubectl/linux/amd64) echo ab60ca5f0fd60c1eb81b52909e67060e3ba0bd27e55a8ac147cbc2172ff14212 ;;
    kubectl/linux/arm64) echo 46913a7aa0327f6cc2e1cc2775d53c4a2af5e52f7fd8dacbfbfd098e757f19e9 ;;
    helm/linux/amd64) echo 97dbeb971be4ac4b27e3839976d9564c0fb35c6f3b1da89dd1e292d236af4096 ;;
    helm/linux/arm64) echo 1f8de130dfbd04de64978e7b852a7a547be1404956a366608276d2520b678670 ;;
    cosign/linux/amd64) echo 10dab2fd2170b5aa0d5c0673a9a2793304960220b314f6a873bf39c2f08287aa ;;
    cosign/linux/arm64) echo c12fc6150195758ec0b1aeb1aade3381a1d3a299584982b66543f22bab04535b ;;
    vault/linux/amd64) echo 889b681990fe221b884b7932fa9c9dd0ee9811b9349554f1aa287ab63c9f3dae ;;
    vault/linux/arm64) echo 1104ef701aad16e104e2e7b4d2a02a6ec993237559343f3097ac63a00b42e85d ;;
    prom*/linux/amd64) echo e811827af26d822afb09a4f28314f61b618b12cff5369835a67f674d8b46f39a ;;
    prom*/linux/arm64) echo 173389cc42bf09c4e6e54cb53fa07a5a835d7c261e14775d2183181d6e385d1c ;;
    shellcheck/linux/amd64) echo 8c3be12b05d5c177a04c29e3c78ce89ac86f1595681cab149b65b97c4e227198 ;;
    shellcheck/linux/arm64) echo 12b331c1d2db6b9eb13cfca64306b1b157a86eb69db83023e261eaa7e7c14588 ;;
    *) return 1 ;;
  esac
}

# Usage: download PROGRAM URL [MEMBER]. With MEMBER, the URL is an archive that holds the program.
download() {
  expected=$(checksum "$1/$os/$arch") ||
    die "no release of $1 is pinned for $os/$arch; install it yourself and put it on PATH"
  have curl || die "fetching $1 needs curl, or a conda client such as micromamba; install either"
  say "Downloading $2"
  curl --fail --silent --show-error --location --proto '=https' --connect-timeout 20 --retry 2 \
    --output "$scratch/download" "$2" ||
    die "cannot download $1; check the network, or install it yourself and put it on PATH"
  found=$(sha256sum <"$scratch/download")
  [ "${found%% *}" = "$expected" ] ||
    die "$2 has the SHA-256 checksum ${found%% *} instead of $expected; it was not installed"
  file=$scratch/download
  if [ $# -gt 2 ]; then
    case $2 in
      *.zip) unzip -q -o "$file" "$3" -d "$scratch" ;;
      *) tar -xf "$file" -C "$scratch" --no-same-owner "$3" ;;
    esac
    file=$scratch/$3
  fi
  chmod 755 "$file"
  mv -f "$file" "$dir/bin/$1"
}

from_maker() {
  case $1 in
    etcd)
      name=etcd-v$ETCD-$os-$arch
      download "$1" "https://github.com/etcd-io/etcd/releases/download/v$ETCD/$name.tar.gz" "$name/etcd"
      ;;
    kube*) download "$1" "https://dl.k8s.io/release/v$KUBERNETES/bin/$os/$arch/$1" ;;
    shellcheck)
      name=shellcheck-v$SHELLCHECK
      download "$1" \
        "https://github.com/koalaman/shellcheck/releases/download/v$SHELLCHECK/$name.$os.$machine.tar.xz" \
        "$name/shellcheck"
      ;;
    helm) download "$1" "https://get.helm.sh/helm-v$HELM-$os-$arch.tar.gz" "$os-$arch/helm" ;;
    cosign)
      download "$1" "https://github.com/sigstore/cosign/releases/download/v$COSIGN/cosign-$os-$arch"
      ;;
    vault)
      have unzip || die "unpacking $1 needs unzip; install it"
      download "$1" "https://releases.hashicorp.com/vault/$VAULT/vault_${VAULT}_${os}_$arch.zip" vault
      ;;
    prometheus | promtool)
      name=prometheus-$PROMETHEUS.$os-$arch
      download "$1" "https://github.com/prometheus/prometheus/releases/download/v$PROMETHEUS/$name.tar.gz" "$name/$1"
      ;;
    coredns) die "no release of $1 is pinned; install it yourself and put it on PATH" ;;
    # Its makers release only its source, and all but running packages works without it.
    bwrap) say "warning: packages cannot run without $1; install bubblewrap with the system's package manager" ;;
    cargo) die "Rust $RUST or later is needed; install it with rustup (https://rustup.rs)" ;;
    cargo-deny) cargo install --locked --root "$dir" --version "$CARGO_DENY" cargo-deny ;;
  esac
}

[ $# -ge 2 ] || die "usage: tools.sh DIR PROGRAM..."
mkdir -p -- "$1/bin"
dir=$(CDPATH='' cd -- "$1" && pwd)
shift

# Leaves the missing programs as the arguments.
for program; do
  shift
  conda_package "$program" >/dev/null
  is_present "$program" || set -- "$@" "$program"
done
[ $# -gt 0 ] || exit 0

for client in micromamba mamba conda; do
  have "$client" || continue
  from_conda "$client" "$@" || say "$client could not install them; trying their makers' releases"
  break
done

os=$(uname -s | tr '[:upper:]' '[:lower:]')
machine=$(uname -m)
case $machine in
  x86_64) arch=amd64 ;;
  aarch64) arch=arm64 ;;
  *) arch=$machine ;;
esac
# Inside DIR, so that a program appears by a rename: whole or not at all.
scratch=$(mktemp -d "$dir/scratch.XXXXXX")
trap 'rm -rf "$scratch"' EXIT
trap 'exit 130' INT TERM
for program; do
  is_present "$program" || from_apt "$program" || from_maker "$program"
done
