#!/usr/bin/python3
"""Compare `davit exec -- true`, cold, fast and from the pool, with one cycle of envtest's steps.

    DAVIT_UNDER_TEST=build/release/davit tests/bench/envtest.py
"""
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))
from harness import BINARIES, free_port, quietly, scratch_davit  # noqa: E402

REPEATS = 15
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def poll(condition, period_s):
    while not quietly(condition)():
        time.sleep(period_s)


def envtest(cluster):
    """Its keys are made beforehand, which flatters it."""
    etcd_url, pki = f"http://127.0.0.1:{free_port()}", cluster.pki
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with tempfile.TemporaryDirectory() as data:
        subprocess.run([BINARIES / "etcd", "--help"], **QUIET)
        etcd = cluster.davit.adopt(subprocess.Popen(
            [BINARIES / "etcd", f"--data-dir={data}", "--unsafe-no-fsync=true",
             f"--listen-client-urls={etcd_url}", f"--advertise-client-urls={etcd_url}",
             "--listen-peer-urls=http://127.0.0.1:0"], **QUIET))
        poll(lambda: opener.open(f"{etcd_url}/health").status == 200, 0.1)
        subprocess.run([BINARIES / "kube-apiserver", "--help"], **QUIET)
        server = cluster.davit.adopt(subprocess.Popen(
            [BINARIES / "kube-apiserver", f"--etcd-servers={etcd_url}", "--bind-address=127.0.0.1",
             f"--secure-port={cluster.port}", "--advertise-address=192.0.2.1",
             "--authorization-mode=RBAC", "--disable-admission-plugins=ServiceAccount",
             "--allow-privileged=true", "--service-cluster-ip-range=10.0.0.0/24",
             f"--client-ca-file={pki}/ca.crt", f"--tls-cert-file={pki}/server.crt",
             f"--tls-private-key-file={pki}/server.key",
             "--service-account-issuer=https://127.0.0.1",
             f"--service-account-key-file={pki}/service-accounts.pub",
             f"--service-account-signing-key-file={pki}/service-accounts.key"], **QUIET))
        poll(lambda: cluster.request("GET", "/healthz")[0] == 200, 0.1)
        poll(lambda: cluster.request("GET", "/api/v1/namespaces/default")[0] == 200, 0.05)
        for process in (server, etcd):
            process.terminate()
            process.wait()


def timed(action):
    began = time.monotonic()
    action()
    return time.monotonic() - began


def main(davit):
    def run(*words):
        result = davit(*words)
        assert result.returncode == 0, result.stderr
        return result.stdout

    cluster = davit.init()
    run("exec", "--", "true")  # which caches the binary's answers
    times = {"envtest's steps": [], "davit, with no seed yet": [], "davit, cold": [],
             "davit, cold with --fast": [], "davit, from the pool": []}
    baseline, first, cold, fast, pooled = times.values()
    for _ in range(REPEATS):
        baseline.append(timed(lambda: envtest(cluster)))
        shutil.rmtree(Path(davit.env["XDG_CACHE_HOME"]) / "davit/seeds")
        first.append(timed(lambda: run("exec", "--", "true")))
        cold.append(timed(lambda: run("exec", "--", "true")))
        fast.append(timed(lambda: run("exec", "--fast", "--", "true")))
        run("pool", "1")
        (member,) = json.loads(run("ls", "-o", "json"))
        pooled.append(timed(lambda: run("exec", "--", "true")))
        assert member["server"] not in run("ls"), "the member was not claimed"
        run("pool", "0")
    for name, spans in times.items():
        median = statistics.median(spans)
        print(f"{name}: {median:.3f} s, ratio {median / statistics.median(baseline):.3f}")


with scratch_davit() as program:
    main(program)
