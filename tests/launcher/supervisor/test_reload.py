"""SIGHUP and --watch-config."""
import os
import signal
import socket
from pathlib import Path

import pytest

import certificates
from harness import (DAVIT, FORCED_OFF, FORCED_ON, STAND_IN, Server, apiserver, arguments,
                     free_port, is_running, nested, plugins, script, wait_for)

OVERLAY = "overlay.yaml"


def command_line(server):
    return Path(f"/proc/{server.pid('kube-apiserver')}/cmdline").read_text().split("\0")


def test_a_bad_or_equal_config_leaves_the_server_untouched(cluster, davit):
    server = cluster.run(davit.write({}, OVERLAY), status=True)
    with socket.create_server(("127.0.0.1", port := free_port())):
        for content, reason in [
            ("a: [", f"{OVERLAY}:2: "),
            (arguments(etcd_server="x"), "did you mean etcd-servers?"),
            (nested("servingInfo.certFile", "absent.crt"), "No such file"),
            (nested("servingInfo.bindAddress", f"127.0.0.1:{port}"), "already in use"),
            (nested("servingInfo.bindAddress", f"127.0.0.1:{port - 1}"), "--webhook-port"),
            (nested("etcdConfig.storageDirectory", "ectd"), "this config last ran on"),
            (plugins({"PodSecurityPolicy": FORCED_ON}), "not enforced"),
        ]:
            davit.write(content, OVERLAY)
            outcome = server.reload()
            assert outcome["result"] == "refused" and reason in outcome["reason"]
            assert server.metric("davit_last_reload_successful") == 0
    assert "last reload: refused at " in davit("status", env=server.env).stdout
    davit.write("# only a comment\n", OVERLAY)
    assert server.reload()["result"] == "unchanged"
    assert server.metric("davit_last_reload_successful") == 1
    assert server.metric("davit_reloads_total", "refused") == 7
    assert len(server.children) == 2 and "ready again" not in server.log


@pytest.mark.smoke
def test_a_change_is_logged_and_applied_and_a_failure_rolls_back_to_the_old_files(cluster, davit):
    server = cluster.run(davit.write({}, OVERLAY), status=True)
    davit.write({**arguments(event_ttl="2h"), **plugins({"ServiceAccount": FORCED_OFF})}, OVERLAY)
    assert server.reload()["result"] == "applied"
    assert "davit: reload: kube-apiserver: --event-ttl: (unset) -> 2h" in server.own_lines
    good = command_line(server)
    (folder,) = davit.folder.glob("tmp/*/davit-run-*")
    files = {file: file.read_text() for file in folder.iterdir()}

    davit.write(plugins({"EventRateLimit": {"configuration": {"kind": "Wrong"}}}), OVERLAY)
    outcome = server.reload()
    assert outcome["result"] == "rolled-back" and f"{OVERLAY}:3: " in outcome["reason"]
    assert command_line(server) == good and "--event-ttl=2h" in good
    assert {file: file.read_text() for file in davit.folder.glob("tmp/*/davit-run-*/*")} == files
    assert server.metric("davit_last_reload_successful") == 0
    assert server.log.count("started etcd") == 1
    assert files and "ready again" in server.log and "going back" in server.log

    # A crash now brings back the plan in force, not the one on disk.
    with server.recovering():
        os.kill(server.pid("kube-apiserver"), signal.SIGKILL)
    assert command_line(server) == good and server.snapshot()["lastReload"] == outcome
    server.stop()
    server.assert_nothing_is_left()


def test_a_change_to_etcd_restarts_both_and_an_absent_etcd_is_rolled_back(cluster, davit):
    server = cluster.run(davit.write({}, OVERLAY))
    cluster.kubectl("create", "configmap", "kept")
    url = f"127.0.0.1:{free_port()}"
    davit.write({**nested("etcdConfig.servingInfo.bindAddress", url),
                 **nested("etcdClientInfo.urls", [f"https://{url}"])}, OVERLAY)
    assert server.reload()["result"] == "applied" and len(server.children) == 4
    davit.write({"etcdConfig": None}, OVERLAY)
    assert server.reload()["reason"].startswith("etcd does not answer: ")
    cluster.kubectl("get", "configmap", "kept")


def test_manifests_restart_no_child_and_tokens_are_never_logged(cluster, davit):
    def manifest(name):
        return davit.write({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}},
                           f"manifests/{name}.yaml")

    def status_with(token):
        return cluster.request("GET", "/api", identity=None,
                               headers={"Authorization": f"Bearer {token}"})[0]

    tokens = davit.write("old-secret,ann,1\n", "tokens.csv")
    server = cluster.run(arguments(token_auth_file=str(tokens)),
                         words=["--manifests", manifest("one").parent])
    manifest("two")
    assert server.reload()["result"] == "applied" and len(server.children) == 2
    cluster.kubectl("get", "namespace", "two")
    tokens.write_text("new-secret,ann,1\n")
    assert server.reload()["result"] == "applied"
    assert (status_with("old-secret"), status_with("new-secret")) == (401, 200)
    assert "tokens.csv changed" in server.log and "-secret" not in server.log
    server.stop()
    server.assert_nothing_is_left()


def test_a_loopback_kubeconfig_that_has_moved_is_used_after_a_crash(cluster, davit):
    def point_at(name):
        path = davit.write(cluster.kubeconfig.read_text(), name)
        davit.write(nested("masterClients.openshiftLoopbackKubeConfig", str(path)), OVERLAY)
        return path

    old = point_at("old.kubeconfig")
    server = cluster.run(davit.folder / OVERLAY)
    point_at("new.kubeconfig")
    assert server.reload()["result"] == "applied" and len(server.children) == 2
    assert "davit: reload: hooks: the loopback kubeconfig changed" in server.own_lines
    old.unlink()
    with server.recovering():
        os.kill(server.pid("kube-apiserver"), signal.SIGKILL)
    server.stop()


def test_hooks_report_failures_after_a_server_was_killed_in_its_shutdown_delay(cluster, davit):
    server = cluster.run(davit.write(arguments(shutdown_delay_duration="10m"), OVERLAY))
    weak = str(certificates.issue(cluster, "weak"))
    kubeconfig = davit.write({
        "current-context": "c", "contexts": [{"name": "c", "context": {"user": "u"}}],
        "users": [{"name": "u", "user": {"client-certificate": weak, "client-key": weak}}]})
    davit.write(nested("masterClients.openshiftLoopbackKubeConfig", str(kubeconfig)), OVERLAY)
    server.process.send_signal(signal.SIGHUP)
    server.wait_for_log("which serves on for")
    os.kill(server.pid("etcd"), signal.SIGKILL)
    server.wait_for_log("killing kube-apiserver")
    server.wait_for_log("hook openshift.io-bootstrap failed")


def test_a_new_binary_behind_a_link_is_started_and_a_bad_one_rolled_back(cluster, davit):
    def point_at(target):
        (davit.folder / "next").symlink_to(target)
        return (davit.folder / "next").replace(davit.folder / "current")

    server = cluster.run(words=["--apiserver", point_at(apiserver("1.33"))])
    point_at(apiserver("1.34"))
    assert server.reload()["result"] == "applied"
    assert "davit: reload: kube-apiserver: version v1.33.4 -> v1.34.3" in server.own_lines
    point_at(script(davit.folder / "bad", f'case "$*" in *--version|--help) '
                    f'exec {apiserver("1.34")} "$@";; esac; exit 9'))
    assert "exited with status 9" in server.reload()["reason"]
    assert cluster.request("GET", "/version")[1]["minor"] == "34"


@pytest.mark.usefixtures("stand_in")
def test_a_binary_that_is_slow_to_answer_holds_up_neither_status_nor_the_stop(cluster, davit):
    wrapper = script(davit.folder / "wrapper", f'exec {STAND_IN} "$@"')
    server = cluster.run(words=["--apiserver", wrapper])
    script(wrapper, "echo $$ >asked; exec sleep 600")
    server.process.send_signal(signal.SIGHUP)
    asked = davit.folder / "asked"
    wait_for(lambda: asked.exists() and asked.read_text(), "the question")
    status = server.snapshot()
    assert (status["state"], status["ready"]) == ("reloading", True)
    server.stop()
    wait_for(lambda: not is_running(int(asked.read_text())), "the binary to end")


@pytest.mark.usefixtures("stand_in")
def test_a_config_maps_swap_is_seen_and_so_is_a_secret_that_comes_late(cluster, davit):
    def publish(number, content):
        """As the kubelet does it."""
        davit.write(content, f"volume/..{number}/{OVERLAY}")
        (volume / "..data_tmp").symlink_to(f"..{number}")
        (volume / "..data_tmp").replace(volume / "..data")

    volume = davit.folder / "volume"
    publish(1, {})
    (volume / OVERLAY).symlink_to(f"..data/{OVERLAY}")
    server = cluster.run(volume / OVERLAY, env={"DAVIT_WATCH_CONFIG": "true"})
    late = davit.folder / "late.crt"
    publish(2, nested("servingInfo.clientCA", str(late)))
    server.wait_for_log("reload refused")
    with server.recovering():
        late.write_text((cluster.pki / "ca.crt").read_text())
    assert f"--client-ca-file={late}" in command_line(server)
    assert server.log.count("the config has changed") == 2


@pytest.mark.parametrize("source", ["-c - <<<'{}'", "-c <(echo '{}')", "--manifests <(echo)"])
def test_a_pipe_is_not_read_twice(cluster, davit, source):
    if "--manifests" not in source:
        davit.use_stand_in()
    server = Server(davit, ["bash", "-c", f'exec "$0" run -c "$1" {source}', DAVIT,
                            cluster.config]).wait_ready()
    assert "cannot be read a second time" in server.reload()["reason"]


@pytest.mark.usefixtures("stand_in")
def test_a_new_server_that_hangs_gives_way_to_the_next_reload(cluster, davit):
    wrapper = script(davit.folder / "wrapper", 'case "$*" in *--event-ttl=1m*--secure-port*) '
                     f'exec sleep 600;; *--goaway-chance*) exec {apiserver("1.34")} "$@";; esac; '
                     f'exec {STAND_IN} "$@"')
    server = cluster.run(davit.write({}, OVERLAY), words=["--apiserver", wrapper])
    davit.write(arguments(event_ttl="1m"), OVERLAY)
    server.process.send_signal(signal.SIGHUP)
    server.wait_for_log("started kube-apiserver", 2)
    davit.write(arguments(goaway_chance=0.9), OVERLAY)
    assert server.reload()["result"] == "rolled-back"
    assert not any("event-ttl" in flag for flag in command_line(server))
    davit.write({}, OVERLAY)
    wrapper.chmod(0o700)
    assert server.reload()["result"] == "unchanged"


def test_a_plan_that_never_ran_is_not_rolled_back_to(cluster, davit):
    wrong = {"etcdConfig": None, **nested("etcdClientInfo.urls", ["https://127.0.0.1:1"])}
    server = cluster.start(davit.write(wrong, OVERLAY)).wait_for_log("waiting for etcd")
    davit.write(arguments(goaway_chance=0.9), OVERLAY)
    server.process.send_signal(signal.SIGHUP)
    assert "greater than 0.02" in server.failure() and "going back" not in server.log
