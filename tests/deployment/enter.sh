#!/bin/sh
# enter.sh ROOT COMMAND...: as process 1 of new PID and mount namespaces, makes ROOT the root and
# runs the command. Against accidents, the machine's devices are hidden and its kernel's settings are
# read-only. The command is root all the same.
set -eu
root=$1
shift
mount --rbind "$root" "$root"
cd "$root"

mount -t proc proc proc
mount --bind -o ro proc/sys proc/sys
[ ! -e proc/sysrq-trigger ] || mount --bind -o ro proc/sysrq-trigger proc/sysrq-trigger
mount -t sysfs -o ro sysfs sys
mount -t tmpfs -o mode=755 none run
mount -t tmpfs -o mode=755 none dev
for device in null zero full random urandom tty; do
    touch "dev/$device"
    mount --bind "/dev/$device" "dev/$device"
done
mkdir dev/pts dev/shm
mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
ln -s pts/ptmx dev/ptmx
ln -s null dev/kmsg
ln -s /proc/self/fd dev/fd
ln -s fd/0 dev/stdin
ln -s fd/1 dev/stdout
ln -s fd/2 dev/stderr

# The kubelet insists on these values. It is shown them, and the kernel keeps its own.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    shown=$(mktemp -p run)
    echo "${setting#*=}" >"$shown"
    mount --bind "$shown" "proc/sys/${setting%=*}"
done

# Each line of CGROUP_MOUNTS is a type, its options and a path. They show only the test's cgroups.
if [ -n "${CGROUP_MOUNTS:-}" ]; then
    mount -t tmpfs -o mode=755 none sys/fs/cgroup
    echo "$CGROUP_MOUNTS" | while read -r type options path; do
        mkdir -p ".$path"
        mount -t "$type" -o "$options" none ".$path"
    done
fi

pivot_root . .
umount --lazy .
cd /src
exec "$@"
