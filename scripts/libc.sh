#!/bin/sh
# Usage: libc.sh COMMAND
#   resolves-alone   succeed if this machine's C library resolves names without loading plugins
#   link-flags       print rustc's flags for a static program, or say why there can be none
set -eu

# glibc has had its plugins for DNS and /etc/hosts built in since 2.34. Other libraries have none.
resolves_alone() {
  version=$(getconf GNU_LIBC_VERSION 2>/dev/null) || return 0
  printf '%s\n' "glibc 2.34" "$version" | sort --check=quiet --version-sort
}

link_flags() {
  static=-Ctarget-feature=+crt-static
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  if ! resolves_alone; then
    echo "note: linking dynamically, since $version needs its shared libraries to resolve names" >&2
  elif ! echo 'fn main() {}' | rustc "$static" -o "$scratch/probe" - 2>/dev/null; then
    echo "note: linking dynamically, since a static program needs libc.a (the package glibc-static on Fedora, RHEL and Amazon Linux)" >&2
  else
    echo "$static"
  fi
}

case ${1:-} in
  resolves-alone) resolves_alone ;;
  link-flags) link_flags ;;
  *) sed -n '2,/^set /s/^# //p' "$0" >&2; exit 2 ;;
esac
