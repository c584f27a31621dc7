"""Disks that stop answering, under a real cluster."""
import contextlib
import ctypes
import os
import re
import select
import shutil
import signal
import struct
import threading
from pathlib import Path

import pytest

import sccs
from harness import BINARIES, arguments, is_running, wait_for

LIBC = ctypes.CDLL(None, use_errno=True)
MNT_DETACH, UMOUNT_NOFOLLOW = 2, 8
STUCK = "has not answered for 10 s; check the disk"


def swallow_requests(device, done):
    """The kernel lets no signal end a call whose request has been read."""
    request = os.read(device, 1 << 20)
    version = struct.pack("II", 7, 31).ljust(64, b"\0")
    os.write(device, struct.pack("Ii8s", 16 + len(version), 0, request[8:16]) + version)
    while not done.is_set():
        if select.select([device], [], [], 0.05)[0]:
            os.read(device, 1 << 20)


@contextlib.contextmanager
def hung(folder, unkillable=False):
    """Cover the folder with a FUSE mount that never answers. Its calls fail once the block ends."""
    if os.geteuid() != 0:
        pytest.skip("mounting needs root")
    with contextlib.ExitStack() as stack:
        device = os.open("/dev/fuse", os.O_RDWR)
        stack.callback(os.close, device)
        options = f"fd={device},rootmode=40000,user_id=0,group_id=0".encode()
        assert LIBC.mount(b"hung", bytes(folder), b"fuse", 0, options) == 0, ctypes.get_errno()
        stack.callback(LIBC.umount2, bytes(folder), MNT_DETACH | UMOUNT_NOFOLLOW)
        if unkillable:
            done = threading.Event()
            reader = threading.Thread(target=swallow_requests, args=(device, done))
            reader.start()
            stack.callback(reader.join)
            stack.callback(done.set)
        yield


def folder_of(davit, name):
    (davit.folder / name).mkdir()
    return davit.folder / name


def assert_answers(server):
    assert server.status("/livez")[0] == server.status("/metrics")[0] == 200
    assert server.snapshot()["children"]


def assert_serves(cluster, server):
    assert_answers(server)
    pod = {**sccs.pod(), "metadata": {"generateName": "p"}}
    created = cluster.create("/api/v1/namespaces/work/pods", pod)
    assert "openshift.io/scc" in created["metadata"]["annotations"]  # which is davit's work


def refused_reload(server):
    before = server.metric("davit_reloads_total", "refused")
    server.process.send_signal(signal.SIGHUP)
    assert_answers(server)
    server.wait_for_log("reload refused", before + 1)
    return server.snapshot()["lastReload"]["reason"]


def test_hung_disks_hold_up_neither_the_cluster_nor_its_stop(cluster, davit):
    backups, manifests, shells = (folder_of(davit, name) for name in ("backups", "objects", "sh"))
    davit.write({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "work"}},
                "objects/work.yaml")
    davit.write({"apiVersion": "v1", "kind": "ServiceAccount",
                 "metadata": {"name": "default", "namespace": "work"}}, "objects/account.yaml")
    # Only the exec itself looks for the interpreter.
    (shells / "sh").symlink_to("/bin/sh")
    etcd = davit.write(f'#!{shells}/sh\nexec {BINARIES}/etcd "$@"\n', "etcd-wrapper")
    etcd.chmod(0o755)
    cluster.pki = shutil.copytree(cluster.pki, davit.folder / "client-pki")
    words = ["--backup-dir", backups, "--manifests", manifests, "--etcd", etcd, "--watch-config"]

    with hung(backups, unkillable=True):
        # There is no data yet, and only the backups could tell whether that is as it should be.
        assert "does not answer; bring its disk back" in cluster.start(words=words).failure()
        server = cluster.run(words=[*words, "--new-cluster"], status=True)
        assert f"warning: --backup-dir: listing the backups: {backups} has not" in server.log
        assert server.reload()["result"] == "unchanged"
        assert_serves(cluster, server)

        with hung(shells):
            os.kill(server.pid("etcd"), signal.SIGKILL)
            server.wait_for_log("started etcd", 2)
            assert server.status("/livez")[0] == 200
        server.wait_for_log("davit: ready again")

        # The config, the certificates and the data. etcd itself may stall without them.
        with hung(cluster.folder):
            for _ in range(3):
                assert f"{cluster.config} {STUCK}" in refused_reload(server)
            assert "3 earlier tries are still stuck" in refused_reload(server)
            for job in "looking at etcd's files", "reading the certificates":
                server.wait_for_log(f"warning: {job}: {cluster.folder}/")
            server.wait_for_log(f"backup failed, and the last good one is kept: writing the "
                                f"backup: {backups} has not answered")
            # Three each of reloads, their watches and the etcd prefix hook's reads; and etcd, the
            # certificates, the loop and the log.
            assert len(os.listdir(f"/proc/{server.process.pid}/task")) <= 15
        wait_for(lambda: server.reload()["result"] == "unchanged", "the stuck threads to end")

        with hung(manifests):
            server.process.send_signal(signal.SIGHUP)
            wait_for(lambda: server.snapshot()["state"] == "reloading", "the reload")
            assert_serves(cluster, server)
            server.stop()
        assert not any(map(is_running, server.children))
        assert davit.leftovers() == []


def tracer_of(pid):
    return int(re.search(r"TracerPid:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def test_the_loop_touches_no_file_outside_its_runtime_folder(cluster, davit):
    trace, runtime, backups = davit.folder / "trace", davit.folder / "run", davit.folder / "backups"
    overlay = davit.write(arguments(v=["1"]))
    # Without -f, this follows only the main thread.
    strace = ["strace", "-D", "-I1", "-y", "-s0", "-o", trace, "-e",
              "trace=%file,write,writev,fsync,flock,fstatfs,signalfd4,/^epoll_p?wait"]
    server = cluster.run(overlay, prefix=strace, status=True, words=[
        "--front-door", "--watch-config", "--runtime-dir", runtime, "--backup-dir", backups,
        "--manifests", davit.write({"apiVersion": "v1", "kind": "Namespace",
                                    "metadata": {"name": "work"}})])
    server.wait_for_log("backed up etcd")
    assert server.status("/metrics")[0] == 200
    result = davit("backup", davit.folder / "by-hand.db", env=server.env)
    assert result.returncode == 0, result.stderr
    assert server.reload()["result"] == "unchanged"
    with open(cluster.pki / "ca.crt", "a") as authority:
        authority.write("\n")
    with server.recovering():
        os.kill(server.pid("etcd"), signal.SIGKILL)
    davit.write(arguments(v=["2"]), overlay.name)
    server.wait_for_log("the new plan is in force")
    with server.recovering():
        os.kill(server.pid("kube-apiserver"), signal.SIGKILL)
    davit.write("{", overlay.name)
    server.wait_for_log("reload refused")

    os.kill(tracer_of(server.process.pid), signal.SIGTERM)  # the leak check cannot run under it
    wait_for(lambda: not tracer_of(server.process.pid), "strace to let go")
    calls = trace.read_text().partition("signalfd4")[2].partition("\nepoll_")[2].splitlines()
    assert any(f"{runtime}/davit-run-" in call for call in calls)
    # Making the runtime folder looks at each folder above it.
    allowed = re.compile(rf"({re.escape(str(runtime))}|/proc|/dev/null|/etc/localtime)(/|$)")
    above = set(map(str, runtime.parents))
    others = {call for call in calls
              for path in re.findall(r'["<](/[^">]*)', re.sub(r"AT_FDCWD<[^>]*>", "", call))
              if not allowed.match(path) and path not in {*above, "/memfd:authority"}}
    relative = {call for call in calls if re.match(r'\w+\((AT_FDCWD<[^>]*>, )?"[^/"]', call)}
    assert others | relative == set()
    server.stop()
