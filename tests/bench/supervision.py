#!/usr/bin/python3
"""What supervision costs: the start, an idle davit, and a hundred restarts.

    DAVIT_UNDER_TEST=build/release/davit tests/bench/supervision.py [start] [idle] [restarts]
"""
import os
import re
import shutil
import signal
import statistics
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))
import quotas  # noqa: E402
from harness import quietly, scratch_davit, wait_for  # noqa: E402
from storage import start_etcd  # noqa: E402

REPEATS = 20
IDLE_S = 120
RESTARTS = 100


def resident_mb(pid):
    return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def processor_s(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def start(cluster):
    def until(condition):
        wait_for(condition, "the server", max_pause=0.02)
        return time.monotonic() - began

    is_served = quietly(lambda: cluster.request("GET", "/readyz")[0] == 200)
    start_etcd(cluster)
    external = cluster.davit.write({"etcdConfig": None})
    server = cluster.run(external)
    (runtime,) = cluster.davit.folder.glob("tmp/*/davit-run-*")
    kept = shutil.copytree(runtime, cluster.davit.folder / "kept")
    for file in kept.iterdir():
        file.write_text(file.read_text().replace(str(runtime), str(kept)))
    words = Path(f"/proc/{server.pid('kube-apiserver')}/cmdline").read_text()
    words = words.replace(str(runtime), str(kept)).split("\0")[:-1]
    server.stop()

    times = {"by hand, until /readyz": [], "davit, until /readyz": [], "davit, with its hooks": []}
    by_hand, served, hooked = times.values()
    for _ in range(REPEATS):
        began = time.monotonic()
        with subprocess.Popen(words, stderr=subprocess.DEVNULL) as process:
            by_hand.append(until(is_served))
            process.terminate()
        began = time.monotonic()
        server = cluster.start(external)
        served.append(until(is_served))
        hooked.append(until(lambda: "davit: ready" in server.log))
        server.stop()
    for name, spans in times.items():
        median = statistics.median(spans)
        print(f"{name}: {median:.3f} s, ratio {median / statistics.median(by_hand):.3f}")


def idle(cluster):
    def measure(name):
        before = processor_s(pid)
        time.sleep(IDLE_S)
        share = (processor_s(pid) - before) / IDLE_S
        print(f"idle, {name}: {resident_mb(pid):.1f} MB, {share:.3%} of a core")

    pid = cluster.run(status=True, words=["--watch-config"]).process.pid
    measure("no quota")
    quotas.namespace(cluster, "web", "web")
    quotas.create(cluster, "web", {"pods": "10"})
    measure("holding the quota Lease")


def restarts(cluster):
    server = cluster.run(words=["--restart", "always"])
    pid = server.process.pid
    for count in range(1, RESTARTS + 1):
        with server.recovering():
            os.kill(server.pid("kube-apiserver" if count % 4 else "etcd"), signal.SIGKILL)
        if count in (1, 10, 25, 50, 75, RESTARTS):
            print(f"after {count} restarts: {resident_mb(pid):.1f} MB, "
                  f"{len(os.listdir(f'/proc/{pid}/fd'))} descriptors", flush=True)


for name in sys.argv[1:] or ["start", "idle", "restarts"]:
    with scratch_davit() as davit:
        {"start": start, "idle": idle, "restarts": restarts}[name](davit.init())
