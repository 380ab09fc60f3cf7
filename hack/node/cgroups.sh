# shellcheck shell=bash
# The node's cgroups: in every hierarchy, a child of the caller's own, so that the caller's limits still apply.
# LIST is a file that records their folders, one a line.
set -euo pipefail

# Prints the folder of this process's cgroup in each hierarchy.
cgroups_current() {
  local controllers path
  while IFS=: read -r _ controllers path; do
    controllers=${controllers#name=}
    if [[ -n $controllers || -d /sys/fs/cgroup/unified ]]; then
      echo "/sys/fs/cgroup/${controllers:-unified}${path%/}"
    fi
  done </proc/self/cgroup
}

# Prints why the host's layout will not do, or nothing.
cgroups_problem() {
  local controller folder
  if [[ -e /sys/fs/cgroup/cgroup.controllers ]]; then
    echo "it uses cgroup v2, and only cgroup v1 is supported"
    return
  fi
  for controller in cpu cpuacct cpuset devices freezer memory pids; do
    if ! grep -qE "[:,]${controller}[:,]" /proc/self/cgroup; then
      echo "it has no $controller cgroup"
      return
    fi
  done
  while read -r folder; do
    if [[ ! -w $folder/cgroup.procs ]]; then
      echo "the cgroup $folder is missing or read-only"
      return
    fi
  done < <(cgroups_current)
}

# cgroups_create LIST
cgroups_create() {
  local parent cgroup setting
  while read -r parent; do
    cgroup=$parent/crd-bootstrap-node-$$
    mkdir "$cgroup"
    echo "$cgroup" >>"$1"
    # A new cpuset has no CPUs or memory, and takes no process until it does.
    for setting in cpuset.cpus cpuset.mems; do
      if [[ $parent == /sys/fs/cgroup/cpuset* ]]; then
        cat "$parent/$setting" >"$cgroup/$setting"
      fi
    done
  done < <(cgroups_current)
}

# cgroups_join LIST: moves the calling shell or subshell.
cgroups_join() {
  local cgroup
  while read -r cgroup; do
    echo "$BASHPID" >"$cgroup/cgroup.procs"
  done <"$1"
}

# cgroups_remove LIST: fails while any of them still holds a process.
cgroups_remove() {
  local cgroup
  [[ -f $1 ]] || return 0
  while read -r cgroup; do
    if [[ -d $cgroup ]]; then
      find "$cgroup" -depth -type d -delete || return
    fi
  done <"$1"
}

# On the node: mounts the host's hierarchies again, where the cgroup namespace makes the node's cgroups their roots.
cgroups_mount() {
  local controllers controller folder
  mount -t tmpfs tmpfs /sys/fs/cgroup
  while IFS=: read -r _ controllers _; do
    folder=/sys/fs/cgroup/${controllers#name=}
    case $controllers in
      "") mount -t cgroup2 -o X-mount.mkdir cgroup2 /sys/fs/cgroup/unified ;;
      name=*) mount -t cgroup -o "X-mount.mkdir,none,$controllers" cgroup "$folder" ;;
      *) mount -t cgroup -o "X-mount.mkdir,$controllers" cgroup "$folder" ;;
    esac
    if [[ $controllers == *,* ]]; then
      for controller in ${controllers//,/ }; do
        ln -s "$controllers" "/sys/fs/cgroup/$controller"
      done
    fi
  done </proc/self/cgroup
}
