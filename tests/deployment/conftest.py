"""`scripts/test --deployment`. The tests share one machine, and run in the order of their files."""
import os
import shutil

import pytest

from harness import ROOT
from machine import Machine, host

INSTALL = """
printf '#!/bin/sh\\nexit 101\\n' >/usr/sbin/policy-rc.d
chmod +x /usr/sbin/policy-rc.d
apt-get update
apt-get install -y --no-install-recommends buildah containerd containernetworking-plugins dbus \
    lintian mmdebstrap runc
dpkg --purge davit
rm -rf /usr/sbin/policy-rc.d /etc/systemd/system/* /etc/rc?.d/* /etc/fstab /etc/davit \
    /etc/default/davit /etc/kubernetes /etc/containerd /var/lib/davit /var/log/journal \
    /usr/local/lib/systemd /usr/local/bin/davit /root/.local/state/davit
"""

# No registry is asked. The base is made from Debian's packages, and the first stage gets one that
# also has the Kubernetes programs, so that its scripts/setup downloads none.
BUILD_IMAGE = """
apt-config dump --no-empty Acquire | grep -i 'check\\|proxy' >/srv/apt.conf || true
mmdebstrap --variant=minbase --aptopt=/srv/apt.conf bookworm /var/lib/containers/base
base=$(buildah from scratch)
buildah add "$base" /var/lib/containers/base /
buildah config --env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin "$base"
buildah commit "$base" docker.io/library/debian:12-slim
buildah config --cmd 'sleep infinity' "$base"
buildah commit "$base" docker-archive:/srv/pause.tar:localhost/pause:latest
tools=$(buildah mount "$base")/usr/local/lib/davit/bin
mkdir -p "$tools"
for name in etcd etcdctl etcdutl kubectl kube-apiserver kube-controller-manager kube-scheduler; do
    cp "/usr/local/lib/davit/1.34/$name" "$tools"
done
buildah commit "$base" localhost/with-tools
buildah build --isolation=chroot --pull-never --from localhost/with-tools \
    -f packaging/Containerfile -t localhost/davit .
"""


def finish(process, log):
    assert process.wait() == 0, log.read_text()[-4000:]


@pytest.fixture(scope="session")
def logs(tmp_path_factory):
    return tmp_path_factory.mktemp("logs")


@pytest.fixture(scope="session")
def prepared(tmp_path_factory, logs):
    """The machine, and the process that builds the image while the first tests run."""
    if os.geteuid() != 0:
        pytest.skip("a machine of the test's own needs root")
    machine = Machine(tmp_path_factory.mktemp("machine"))
    try:
        installer = machine.start_installing(INSTALL, logs / "install")
        shutil.copytree(ROOT, machine.root / "src", dirs_exist_ok=True,
                        ignore=shutil.ignore_patterns("build", "cluster", ".git"))
        host("cpack", "-G", "DEB", "--config", ROOT / "build/release/CPackConfig.cmake", "-B",
             machine.root / "src/build/release")
        finish(installer, logs / "install")
        builder = machine.start_installing(BUILD_IMAGE, logs / "image")
        machine.boot()
        yield machine, builder
        (logs / "journal").write_text(machine("journalctl --no-pager"))
    finally:
        machine.destroy()


@pytest.fixture
def machine(prepared):
    return prepared[0]


@pytest.fixture
def image(prepared, logs):
    finish(prepared[1], logs / "image")
