"""The state folder, logs, certificates, and a machine that is not as it should be."""
import json
import os
import re
import shutil
import signal
import socket
import ssl
import subprocess

import pytest
import yaml

import certificates
from harness import HOOKS, arguments, free_port, nested, published_hooks, script, wait_for


def errors(server):
    assert server.wait() == 1
    return [line for line in server.own_lines if line.startswith("davit: error: ")]


def test_status_follows_the_owner_of_the_state_folder_and_a_second_is_refused(cluster, davit):
    words = ["--state-dir", davit.folder / ("long " * 30)]
    assert "no davit holds" in davit("status", *words).stderr
    server = cluster.run(words=words)
    status = json.loads(davit("status", "-o", "json", *words).stdout)
    assert (status["state"], status["pid"]) == ("ready", server.process.pid)
    assert [child["pid"] for child in status["children"]] == server.children
    assert published_hooks(hook["name"] for hook in status["hooks"] if hook["ready"]) == HOOKS
    assert str(cluster.pki / "etcd-server.crt") in [one["path"] for one in status["certificates"]]
    text = davit("status", *words)
    assert text.returncode == 0 and text.stdout.startswith("ready: kube-apiserver v1.34")

    (error,) = errors(davit.init("second").start(words=words))
    assert "another davit holds" in error and "--state-dir" in error
    assert davit("status", *words).returncode == 0

    # At once, while its children may still hold their ports.
    server.process.kill()
    server.wait()
    assert "no davit holds" in davit("status", *words).stderr
    cluster.run(words=words).stop()
    assert davit.leftovers() == []


def test_a_state_folder_of_a_later_format_is_left_alone(cluster, davit):
    marker = davit.write("2\n", "state/state-format")
    assert "newer" in cluster.start(words=["--state-dir", marker.parent]).failure()
    assert marker.read_text() == "2\n"


def test_every_line_of_a_json_log_is_an_object_and_the_audit_log_stays_apart(cluster):
    server = cluster.run({"auditConfig": {"enabled": True, "auditFilePath": "-"}, "oauthConfig":
                          {"masterURL": "x"}}, words=["--log-format", "json"])
    server.stop()
    entries = [json.loads(line) for line in server.log.splitlines()]
    assert {entry["source"] for entry in entries} == {"davit", "etcd", "kube-apiserver"}
    assert {entry.get("level") for entry in entries} == {"info", "warning", None}
    assert entries[-1]["message"] == "stopped" and entries[-1]["time"].endswith("Z")
    assert {json.loads(line)["kind"] for line in server.output_file.open()} == {"Event"}


def test_both_streams_of_a_child_are_labelled_in_whole_lines(cluster, davit):
    wrapper = script(davit.folder / "etcd", 'printf "one "; sleep 0.1; echo two; printf end >&2')
    server = cluster.start(words=["--etcd", wrapper])
    assert server.wait() == 1
    assert "\netcd: one two\netcd: end\n" in server.log


def served_certificate(cluster):
    connection = cluster.connect()
    connection.connect()
    with connection.sock:
        return connection.sock.getpeercert(binary_form=True)


def test_a_certificate_near_expiry_is_reported_and_its_renewal_needs_no_restart(cluster, davit):
    path = cluster.pki / "server.crt"
    certificates.redate(cluster, path, days=(-300, 2))
    server = cluster.run(status=True)
    assert f"{path} expires on " in server.log
    assert server.metric("davit_certificate_expires_soon", path) == 1
    before = server.metric("davit_certificate_expiry_timestamp_seconds", path)

    assert davit("init", cluster.folder, "--renew").returncode == 0
    wait_for(lambda: served_certificate(cluster) == ssl.PEM_cert_to_DER_cert(path.read_text()),
             "the new certificate")
    wait_for(lambda: server.metric("davit_certificate_expires_soon", path) == 0, "the metric")
    assert server.metric("davit_certificate_expiry_timestamp_seconds", path) > before

    # One from another authority, for another name, does not cut davit off either.
    foreign = certificates.issue(davit.init("other"), "foreign", hosts=["api.example.com"])
    for target in (path, path.with_suffix(".key")):
        shutil.copy(foreign, target)
    wait_for(lambda: "certificate" in cluster.kubectl("version", check=False).stderr, "the swap")
    assert server.snapshot()["ready"]
    with server.recovering():
        os.kill(server.pid("kube-apiserver"), signal.SIGKILL)


def test_a_rotated_loopback_credential_is_read_again(cluster, davit):
    def write_kubeconfig(issuer):
        kubeconfig = yaml.safe_load(cluster.kubeconfig.read_text())
        pem = str(certificates.issue(issuer, "loopback", groups=["system:masters"]))
        kubeconfig["users"][0]["user"] = {"client-certificate": pem, "client-key": pem}
        return davit.write(kubeconfig, "loopback.kubeconfig")

    retiring = davit.init("retiring")
    lasting = (cluster.pki / "ca.crt").read_text()
    bundle = davit.write(lasting + (retiring.pki / "ca.crt").read_text(), "clients.crt")
    field = nested("masterClients.openshiftLoopbackKubeConfig", str(write_kubeconfig(retiring)))
    server = cluster.run(field, nested("servingInfo.clientCA", str(bundle)),
                         words=["--liveness-timeout", "8s"])
    with server.recovering():
        davit.write(lasting, "next.crt").replace(bundle)
        server.wait_for_log("kube-apiserver is not ready: Unauthorized")
        write_kubeconfig(cluster)
    assert len(server.children) == 2


@pytest.mark.parametrize("mount, use, message", [
    ("size=4k", "--runtime-dir", "runtime folder: write .*No space left.*--runtime-dir"),
    ("size=4k", "--state-dir", "state folder: write .*No space left.*--state-dir"),
    ("size=4k", None, "storageDirectory: etcd exited .*no space left.*make room"),
    ("ro", "--runtime-dir", "runtime folder: .*Read-only.*--runtime-dir"),
    ("ro", "--state-dir", "state folder: .*Read-only.*--state-dir"),
    ("ro", None, "storageDirectory: write .*Read-only.*choose a place"),
])
def test_a_full_or_unwritable_folder_gives_one_message(cluster, davit, mount, use, message):
    disk = davit.folder / "disk"
    disk.mkdir()
    prefix = ["unshare", "--map-root-user", "--mount", "sh", "-c",
              f'mount -t tmpfs -o {mount} none disk && (echo >disk/x; true) && exec "$@"', "-"]
    if subprocess.run([*prefix, "true"], cwd=davit.folder, capture_output=True).returncode != 0:
        pytest.skip("mounting a file system needs root here")
    overlay = {} if use else nested("etcdConfig.storageDirectory", str(disk / "etcd"))
    server = cluster.start(overlay, words=[use, disk] if use else [], prefix=prefix)
    (error,) = errors(server)
    assert re.search(message, error), error
    server.assert_nothing_is_left()


def test_a_port_in_use_or_a_missing_binary_gives_one_message(cluster, davit):
    with socket.create_server(("127.0.0.1", port := free_port())):
        for overlay, words, message in [
            (arguments(secure_port=port), [], "address already in use"),
            ({}, ["--status-address", f"127.0.0.1:{port}"], "--status-address: 127.0.0.1:"),
            ({}, ["--webhook-port", port], "(--webhook-port): 127.0.0.1:"),
            ({}, ["--webhook-port", cluster.port], "is also that of kube-apiserver"),
            ({}, ["--apiserver", "/absent"], "--apiserver: /absent: No such file"),
            ({}, ["--etcd", "/absent"], "--etcd: /absent: No such file"),
        ]:
            server = cluster.start(overlay, words=words)
            (error,) = errors(server)
            assert message in error and server.children == [] and davit.leftovers() == []
