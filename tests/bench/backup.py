#!/usr/bin/python3
"""Compare `davit backup` with `etcdctl snapshot save`, and an archive with a snapshot.

    DAVIT_UNDER_TEST=build/release/davit tests/bench/backup.py
"""
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))
from harness import BINARIES, DAVIT, scratch_davit  # noqa: E402
from storage import Gateway  # noqa: E402

REPEATS = 7


def measure(command, env):
    """The seconds, and the peak in MB. A child of this large process would inherit its peak."""
    began = time.monotonic()
    result = subprocess.run(["/usr/bin/time", "-f", "%M", *command], env=env, check=True,
                            capture_output=True, text=True)
    return time.monotonic() - began, int(result.stderr.splitlines()[-1]) / 1000


with scratch_davit() as davit:
    cluster = davit.init("cluster", "--production")
    server, gateway = cluster.run(words=["--no-backups"]), Gateway(cluster)
    file = davit.folder / "backup.db"
    commands = {
        "etcdctl": [BINARIES / "etcdctl", "snapshot", "save", file, "--endpoints", gateway.url,
                    "--cacert", cluster.pki / "etcd-ca.crt", "--cert",
                    cluster.pki / "etcd-client.crt", "--key", cluster.pki / "etcd-client.key"],
        "davit": [DAVIT, "backup", file], "archive": [DAVIT, "backup", file.with_suffix(".tar")]}
    for megabytes in (50, 500):
        while int(gateway.call("maintenance/status")["dbSize"]) < megabytes * 10**6:
            gateway.put(f"/bench/{time.monotonic()}", os.urandom(10**6))
        results = {name: [] for name in commands}
        for _ in range(REPEATS):
            for name, command in commands.items():
                results[name].append(measure(command, server.env))
                next(davit.folder.glob("backup.*")).unlink()
        times = {name: statistics.median(run[0] for run in runs) for name, runs in results.items()}
        for name, runs in results.items():
            ratio, peak = times[name] / times["etcdctl"], max(run[1] for run in runs)
            print(f"{megabytes} MB, {name}: {times[name]:.2f} s, ratio {ratio:.2f}, {peak:.0f} MB")
        print(f"{megabytes} MB, archive to snapshot: {times['archive'] / times['davit']:.2f}")
