#!/bin/sh
# Runs in a node's new namespaces, and makes them look like a machine of its own.
set -eu
name=$1 address=$2 disk=$3 config=$4

hostname "$name"
ip link set lo up
ip address add "$address" dev eth0
ip link set eth0 up

mount -t tmpfs tmpfs /run
mkdir -p "$disk/lib" "$disk/log"
mount --bind "$disk/lib" /var/lib
mount --bind "$disk/log" /var/log

# All nodes share one kernel, and would otherwise report the same ids.
mount --bind "$config/boot-id" /proc/sys/kernel/random/boot_id
if [ -e /etc/machine-id ]; then
  mount --bind "$config/machine-id" /etc/machine-id
fi

# The kubelet must see cgroups. They are read-only, so that it can leave none behind.
cgroup_type=$(stat --file-system --format=%T /sys/fs/cgroup)
mount -t sysfs -o ro sysfs /sys
if [ "$cgroup_type" = cgroup2fs ]; then
  mount -t cgroup2 -o ro cgroup2 /sys/fs/cgroup
else
  mount -t tmpfs tmpfs /sys/fs/cgroup
  cut -d: -f2 /proc/self/cgroup | grep -v -e '^$' -e '^name=' | while read -r controllers; do
    mkdir "/sys/fs/cgroup/$controllers"
    mount -t cgroup -o "ro,$controllers" cgroup "/sys/fs/cgroup/$controllers"
  done
fi

# The kubelet needs this to pass volumes on to containers.
mount --make-rshared /
