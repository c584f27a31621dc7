"""What davit does for systemd and its journal. tests/deployment has the same under a real one."""
import os
import re
import socket

from harness import BINARIES, arguments, nested, script
from namespaces import Namespace

HOPELESS = {"DAVIT_CONFIG_EXIT_STATUS": "78"}


def test_only_a_start_that_can_never_work_has_the_status_that_was_asked_for(cluster, davit):
    hanging = script(davit.folder / "hanging", "exec sleep 600")
    too_slow = cluster.start(words=["--apiserver", hanging], env=HOPELESS)
    for data in ("etcd", "/proc/not-mounted/etcd"):
        assert cluster.start(nested("etcdConfig.storageDirectory", data), words=["--require-data"],
                             env=HOPELESS).wait() == 1
    for overlay in (nested("servingInfo.certFile", "absent.crt"), arguments(goaway_chance="0.9")):
        assert cluster.start(overlay, env=HOPELESS).wait() == 78
        assert cluster.start(overlay).wait() == 1
    untraced = nested("kubernetesMasterConfig.servicesSubnet", "10.0.0.0/31")
    assert cluster.start(untraced, env=HOPELESS).wait() == 78
    for words in (["--apiserver", "absent"], ["--apiserver", "/bin/true"],
                  ["--scheduler", "--kube-scheduler", "absent"]):
        assert cluster.start(words=words, env=HOPELESS).wait() == 78
    absent = nested("servingInfo.bindAddress", f"192.0.2.99:{cluster.port}")
    assert cluster.start(absent, env=HOPELESS).wait() == 1
    crashing = script(davit.folder / "etcd", f'[ "$1" = --version ] && exec {BINARIES}/etcd "$@"')
    assert cluster.start(words=["--etcd", crashing], env=HOPELESS).wait() == 1
    with socket.create_server(("127.0.0.1", cluster.port)):
        assert "in use" in cluster.start(env=HOPELESS).failure()
    for status in ("0", "256"):
        refused = cluster.command("run", words=["--config-exit-status", status])
        assert refused.returncode == 2 and "from 1 to 255" in refused.stderr
    assert too_slow.wait() == 1 and "did not finish within" in too_slow.log


def test_lines_carry_their_priority_only_into_the_journal(cluster, davit):
    log = davit.write("", "server-0.log").stat()
    journal = {"JOURNAL_STREAM": f"{log.st_dev}:{log.st_ino}"}
    server = cluster.start(arguments(feature_gates="NoSuchGate=true"), env=journal)
    server.wait_for_log("<6>davit: try")
    server.stop()
    lines = server.log.splitlines()
    assert all(re.match(r"<[2346]>", line) for line in lines)
    assert {line[:3] for line in lines if "NoSuchGate" in line} == {"<4>"}
    marks = {(line[1], re.search(r": ([IWE])\d{4} ", line)[1])
             for line in lines if re.match(r"<.>kube-apiserver: [IWE]\d{4} ", line)}
    assert {("6", "I"), ("4", "W")} <= marks <= {("6", "I"), ("4", "W"), ("3", "E")}
    assert cluster.command("check", {"noSuchField": 1}, env=journal).stderr.startswith("davit: ")


def test_check_knows_that_the_server_needs_a_route_or_an_address(davit):
    host = Namespace(davit, ["unshare", "--map-root-user", "--net"])
    config = davit.init("cluster", "--host", "api.example.com").config

    def check(*words):
        return host.run("sh", "-c", '"$@" 2>&1 || true', "-", davit.program, "check", "-c", config,
                        *words)

    assert "kubernetesMasterConfig.masterIP: not set, and this machine has no default" in check()
    assert "no default route" in check("--", "--bind-address=127.0.0.1")
    assert "ok for" in check("--", "--advertise-address=192.0.2.1")
    assert "ok for" in check("--", "--bind-address=192.0.2.1")
    host.run("ip", "route", "add", "blackhole", "default", "metric", "9")
    assert "no default route" in check()
    host.attach(1)
    host.run("ip", "route", "add", "default", "via", "10.0.1.2")
    assert "ok for" in check()


def test_a_group_gets_to_read_only_what_the_server_needs(davit):
    (davit.folder / "new/cluster").mkdir(0o700, parents=True)
    words = ["--data-dir", "data", "--group"]
    assert davit("init", "new/cluster", "--production", *words, os.getgid()).returncode == 0
    modes = {path.name: path.stat().st_mode & 0o70 for path in (davit.folder / "new").rglob("*")}
    assert {name for name, mode in modes.items() if not mode} == {
        "ca.key", "etcd-ca.key", "proxy-ca.key", "admin.kubeconfig"}
    assert set(modes.values()) == {0, 0o40, 0o50}
    assert "no such group" in davit("init", "other", *words, "no-such-group").stderr
    assert "--data-dir" in davit("init", "other", "--group", os.getgid()).stderr
    assert not (davit.folder / "other").exists()
