# shellcheck shell=bash
# Keeps a node's processes, mounts, network and cgroups apart from the machine's.

has_cgroup_v2() { [[ -f /sys/fs/cgroup/cgroup.controllers ]]; }

# Prints `CONTROLLERS PATH` for each of this process's version 1 hierarchies.
v1_hierarchies() { awk -F : '$2 != "" && $2 !~ /^name=/ { print $2, $3 }' /proc/self/cgroup; }

# Containers' cgroups outlast their processes, so they go under ones that can be removed whole.
make_cgroups() {
  local name=wasmgate-node-$$ controllers path setting
  cgroups=()
  if has_cgroup_v2; then
    # Only the root can both hold processes and hand controllers down.
    cgroups=("/sys/fs/cgroup/$name")
    mkdir "${cgroups[0]}"
    return
  fi
  while read -r controllers path; do
    path=/sys/fs/cgroup/$controllers$path
    [[ -d $path ]] || continue
    mkdir "$path/$name"
    cgroups+=("$path/$name")
    for setting in cpuset.cpus cpuset.mems; do
      [[ ! -f $path/$setting ]] || cat "$path/$setting" >"$path/$name/$setting"
    done
  done < <(v1_hierarchies)
}

end_sandbox() {
  local cgroup deadline=$((SECONDS + 20))
  # unshare ignores gentler signals. Its death takes every process of the namespace with it.
  [[ -z ${sandbox:-} ]] || kill -9 "$sandbox" 2>/dev/null || true
  for cgroup in "${cgroups[@]}"; do
    until find "$cgroup" -depth -type d -delete 2>/dev/null || ((SECONDS > deadline)); do sleep 0.2; done
    [[ ! -d $cgroup ]] || echo "could not remove the cgroup $cgroup" >&2
  done
}

# in_sandbox COMMAND...: call it last, since it cleans up when the script exits.
in_sandbox() {
  local status=0
  trap end_sandbox EXIT
  trap 'exit 1' HUP INT TERM
  make_cgroups
  # Only the child joins the cgroups: with version 2, one that hands controllers down must be left empty.
  # shellcheck disable=SC2016 # expanded by that child
  unshare --net --mount --pid --ipc --fork --mount-proc --kill-child bash -ec '
    while [[ $1 != -- ]]; do echo $$ >"$1/cgroup.procs"; shift; done
    exec unshare --cgroup "$@"' bash "${cgroups[@]}" -- "$@" <&0 &
  sandbox=$!
  wait $sandbox || status=$?
  sandbox=''
  return $status
}

mount_cgroups() {
  local controllers
  if has_cgroup_v2; then
    umount --lazy /sys/fs/cgroup
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
    mkdir /sys/fs/cgroup/daemons
    echo $$ >/sys/fs/cgroup/daemons/cgroup.procs
    sed 's/[^ ]\+/+&/g' /sys/fs/cgroup/cgroup.controllers >/sys/fs/cgroup/cgroup.subtree_control
    return
  fi
  mount -t tmpfs tmpfs /sys/fs/cgroup
  while read -r controllers _; do
    mount --mkdir -t cgroup -o "$controllers" cgroup "/sys/fs/cgroup/$controllers"
  done < <(v1_hierarchies)
}

# For the sandbox's first process: what a node writes outside its own folder goes to memory.
mount_scratch() {
  local folder setting
  mount --make-rshared /
  mount -t tmpfs tmpfs /run
  mkdir /run/upper /run/work
  mount -t overlay -o lowerdir=/var/lib,upperdir=/run/upper,workdir=/run/work overlay /var/lib
  for folder in /var/lib/kubelet /var/log; do mount --mkdir -t tmpfs tmpfs $folder; done
  mount_cgroups
  # The kubelet insists on these machine-wide settings, so it is shown copies.
  for folder in kernel vm; do mount --bind -o ro /proc/sys/$folder /proc/sys/$folder; done
  for setting in kernel/panic=10 kernel/panic_on_oops=1 vm/overcommit_memory=1; do
    echo "${setting#*=}" >"/run/${setting#*/}"
    mount --bind "/run/${setting#*/}" "/proc/sys/${setting%=*}"
  done
}
