#!/usr/bin/env bash
# The cgroups of cluster.sh's node, on cgroup v1 and v2.
#
# Usage: cgroups.sh COMMAND
#   check-host          say if this machine has no place for them
#   enter LIST CMD...   create them, name them in the file LIST, and run CMD with them as its root
#   mount               from within CMD: show them, and no others, at /sys/fs/cgroup
#   remove LIST         remove them, once their processes have ended
set -euo pipefail

ROOT=/sys/fs/cgroup
NEEDED=(cpu memory pids)

die() { echo "cgroups.sh: $*" >&2; exit 1; }

# In hybrid mode a v2 hierarchy is listed too, but the controllers are in the others.
is_v1() { grep -qE '^[1-9][0-9]*:([^:]*,)?memory[:,]' /proc/self/cgroup; }

lists_needed() {
  local controller
  for controller in "${NEEDED[@]}"; do grep -qsw "$controller" "$1" || return 1; done
}

# On v2, a cgroup that has processes gives its children no controllers, so the caller's own will not do.
# This is the nearest above it that does give them, or else the machine's root, which alone is exempt.
parent_on_v2() {
  local dir
  dir=$ROOT$(sed -n 's/^0:://p' /proc/self/cgroup)
  dir=${dir%/}
  until [[ $dir == "$ROOT" ]] || lists_needed "$dir/cgroup.subtree_control"; do dir=${dir%/*}; done
  # The root of a container has a cgroup.type, as every cgroup does but the machine's root.
  lists_needed "$dir/cgroup.subtree_control" ||
    { [[ ! -e $dir/cgroup.type ]] && lists_needed "$dir/cgroup.controllers"; } ||
    die "a node needs the controllers ${NEEDED[*]} in $dir/cgroup.subtree_control; in a container, move its processes into a child cgroup and enable them"
  echo "$dir"
}

# join DIR LIST
join() {
  mkdir "$1"
  echo "$1" >>"$2"
  if is_v1 && [[ -e $1/cpuset.cpus ]]; then
    cat "$1/../cpuset.cpus" >"$1/cpuset.cpus"
    cat "$1/../cpuset.mems" >"$1/cpuset.mems"
  fi
  echo $$ >"$1/cgroup.procs"
}

# The node's cgroups are as near to the caller's as can be, so that the limits above still apply.
enter() {
  local name=cluster-$SRANDOM controllers path parent
  if is_v1; then
    while IFS=: read -r _ controllers path; do
      [[ -z $controllers ]] || join "$ROOT/${controllers#name=}${path%/}/$name" "$1"
    done <<<"$(</proc/self/cgroup)"
  else
    parent=$(parent_on_v2)
    echo "${NEEDED[@]/#/+}" >"$parent/cgroup.subtree_control"
    join "$parent/$name" "$1"
  fi
  exec unshare --cgroup "${@:2}"
}

# Mounted from a new cgroup namespace, each hierarchy has the node's cgroup as its root.
mount_own() {
  local controllers pid
  if is_v1; then
    mount -t tmpfs tmpfs "$ROOT"
    while IFS=: read -r _ controllers _; do
      [[ -n $controllers ]] || continue
      mount --mkdir -t cgroup -o "${controllers/#name=/none,name=}" cgroup "$ROOT/${controllers#name=}"
    done <<<"$(</proc/self/cgroup)"
  else
    mount -t cgroup2 cgroup2 "$ROOT"
    # The root must have no processes before it can give controllers to the pods' cgroups.
    mkdir "$ROOT/daemons"
    for pid in "$PPID" $$; do echo "$pid" >"$ROOT/daemons/cgroup.procs"; done
    sed -E 's/[^ ]+/+&/g' "$ROOT/cgroup.controllers" >"$ROOT/cgroup.subtree_control"
  fi
}

remove() {
  local dir
  [[ -f $1 ]] || return 0
  while read -r dir; do
    [[ ! -d $dir ]] || find "$dir" -depth -type d -delete
  done <"$1"
}

case ${1:-} in
  check-host) is_v1 || parent_on_v2 >/dev/null ;;
  enter) enter "${@:2}" ;;
  mount) mount_own ;;
  remove) remove "$2" ;;
  *) sed -n '2,/^set /s/^# \?//p' "$0" >&2; exit 2 ;;
esac
