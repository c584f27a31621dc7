"""Runs a shell command as a user with no privilege, in a mount namespace of its own."""
import os
import subprocess

import pytest

from harness import BINARIES, DAVIT

USER = 65532

# Everything is read-only but /tmp, which is new, and the test's folder data/. What the test needs
# is bound under /mnt, since the way to it may lead through folders that only root can enter.
SCRIPT = f"""
set -e
command=$1
shift
mount -t tmpfs -o mode=755 none /mnt
mkdir /mnt/test /mnt/bin
mount --bind "$PWD" /mnt/test
for program; do
    touch "/mnt/bin/${{program##*/}}"
    mount --bind "$program" "/mnt/bin/${{program##*/}}"
done
mount --bind /mnt/test/data /mnt/test/data
mount -t tmpfs none /tmp
for place in / /mnt /mnt/test; do mount -o remount,bind,ro $place; done
ip link show lo | grep -q LOOPBACK,UP || ip link set lo up
cd /mnt/test
exec setpriv --reuid={USER} --regid={USER} --clear-groups --no-new-privs --bounding-set=-all \\
    env -i PATH=/mnt/bin:/usr/bin:/bin ASAN_OPTIONS=exitcode=99 sh -ec "$command"
"""


def confined(davit, command, *namespaces):
    """Return the words to start, from the test's folder."""
    if os.geteuid() != 0:
        pytest.skip("becoming another user needs root")
    (davit.folder / "data").mkdir()
    subprocess.run(["chown", "-R", f"{USER}:{USER}", davit.folder], check=True)
    programs = [DAVIT, *(BINARIES / name for name in ("kube-apiserver", "etcd", "kubectl"))]
    return ["unshare", "--mount", *namespaces, "sh", "-c", SCRIPT, "-", command, *programs]
