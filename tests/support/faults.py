"""Faults at a chosen point: a full disk, and a kill at a system call."""
import contextlib
import os
import subprocess

import pytest

from harness import quietly

RENAMES = "rename renameat renameat2"
SMALL_QUOTA = {"ETCD_QUOTA_BACKEND_BYTES": str(32 << 20)}


@contextlib.contextmanager
def small_disk(folder, size):
    folder.mkdir(parents=True, exist_ok=True)
    if subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size},mode=700", "none", folder],
                      capture_output=True).returncode != 0:
        pytest.skip("mounting a small tmpfs needs root")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@contextlib.contextmanager
def filled(folder, spare=0):
    """Leaves so many bytes on the folder's disk, which must be a small one."""
    disk = os.statvfs(folder)
    assert disk.f_blocks * disk.f_frsize < 2 << 30
    filler = folder / "filler"
    with open(filler, "wb") as file, contextlib.suppress(OSError):
        os.posix_fallocate(file.fileno(), 0, disk.f_bavail * disk.f_frsize - spare)
    try:
        yield
    finally:
        filler.unlink()


def killed_at(davit, calls, count, *words):
    """Run davit, and kill it as it enters one of these calls for the count-th time, if it does."""
    pattern = ",".join(f"?{call}" for call in calls.split())
    result = subprocess.run(
        ["strace", "-o", "/dev/null", "-e", f"inject={pattern}:signal=KILL:when={count}",
         davit.program, *map(str, words)], cwd=davit.folder, capture_output=True, text=True,
        env={**davit.env, "ASAN_OPTIONS": "detect_leaks=0"})
    assert result.returncode in (0, -9), result.stderr
    return result.returncode != 0


def churn(cluster, number, name="big"):
    """Write 50 kB of history, or of live data if the name is new. Return the status, if any."""
    path = f"/api/v1/namespaces/kube-public/configmaps/{name}?fieldManager=test"
    body = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name},
            "data": {"k": f"{number:10}" * 5000}}
    reply = quietly(lambda: cluster.request("PATCH", path, body, headers={
        "Content-Type": "application/apply-patch+yaml"}))()
    return reply and reply[0]
