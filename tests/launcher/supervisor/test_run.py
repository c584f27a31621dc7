"""Starting, stopping and failing."""
import os
import re
import signal
import socket
import ssl
import subprocess

import pytest
import yaml

import certificates
import quotas
from harness import (BINARIES, FORCED_ON, SHARED, DAVIT, TOOLS, UNGUARDED, VERSIONS, apiserver,
                     arguments, free_port, is_running, nested, plugins, quietly, script, wait_for)
from storage import start_etcd

LOOPBACK_KUBECONFIG = "masterClients.openshiftLoopbackKubeConfig"


@pytest.mark.parametrize("version", [
    *VERSIONS[:-1], pytest.param(VERSIONS[-1], marks=pytest.mark.smoke)])
def test_it_boots_serves_and_stops_in_order(cluster, davit, version):
    server = cluster.run(words=["--apiserver", apiserver(version)])
    assert cluster.request("GET", "/api/v1/namespaces/default")[0] == 200
    assert cluster.request("GET", "/version")[1]["gitVersion"].startswith(f"v{version}.")
    assert f"serves https://127.0.0.1:{cluster.port} " in server.log
    server.stop(signal.SIGINT if version == "1.29" else signal.SIGTERM)
    assert server.own_lines[-3:] == [
        "davit: stopping kube-apiserver", "davit: stopping etcd", "davit: stopped"]
    before, _, after = server.log.partition("davit: stopping etcd")
    assert "\nkube-apiserver: " in before and "\nkube-apiserver: " not in after
    server.assert_nothing_is_left()


@pytest.mark.smoke
def test_a_lost_restriction_is_refused_and_starts_with_the_option_printed(cluster, davit):
    overlay = davit.write(plugins({"PodSecurityPolicy": FORCED_ON}))
    refused = cluster.start(overlay)
    option = re.search(r"--without \S+$", refused.failure())[0]
    assert refused.children == [] and davit.leftovers() == []
    assert not (cluster.folder / "etcd").exists()
    assert "accepted: " in cluster.run(overlay, words=option.split()).log


def test_the_serving_certificate_need_not_name_loopback(cluster):
    pem = str(certificates.issue(cluster, "public", hosts=["api.example.com"]))
    server = cluster.run({"servingInfo": {"certFile": pem, "keyFile": pem, "clientCA": None}},
                         arguments(anonymous_auth=False))
    assert server.snapshot()["ready"]
    with pytest.raises(ssl.SSLCertVerificationError, match="IP address mismatch"):
        cluster.request("GET", "/version")


def test_the_loopback_kubeconfig_gives_only_its_credential(cluster, davit):
    kubeconfig = yaml.safe_load(cluster.kubeconfig.read_text())
    kubeconfig["clusters"][0]["cluster"] = {"server": "https://127.0.0.1:1"}
    overlay = davit.write(nested(LOOPBACK_KUBECONFIG, str(davit.write(kubeconfig))))
    assert davit.plan(cluster.config, overlay)["token-auth-file"] == []
    cluster.run(overlay)


def test_a_refused_credential_is_tied_to_its_field(cluster, davit):
    stranger = davit.write({"current-context": "c", "users": [{"name": "n", "user": {
        "token": "unknown"}}], "contexts": [{"name": "c", "context": {"user": "n"}}]})
    server = cluster.start(nested(LOOPBACK_KUBECONFIG, str(stranger)))
    assert f":2: {LOOPBACK_KUBECONFIG}: kube-apiserver refuses" in server.failure()
    server.assert_nothing_is_left()


def test_it_runs_on_an_etcd_of_the_users_own(cluster, davit):
    no_webhook = ["--skip-hook", quotas.HOOK, *UNGUARDED]
    first = cluster.run(words=no_webhook)
    cluster.kubectl("create", "configmap", "shared")
    second = davit.init("second")
    storage = {key: value if key == "urls" else str(cluster.folder / value)
               for key, value in cluster.settings["etcdClientInfo"].items()}
    server = second.run({"etcdConfig": None, "etcdClientInfo": storage},
                        words=["--etcd", "/absent"])
    second.kubectl("get", "configmap", "shared")
    assert len(server.children) == 1
    first.wait_for_log("is taken here")
    server.stop()
    assert first.process.poll() is None, "a newcomer's port is no reason to exit"


def test_a_wildcard_address_works_with_no_network_but_loopback(davit):
    cluster = davit.init("c", "--host", "192.0.2.10")
    prefix = ["unshare", "--map-root-user", "--net",
              "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
    if subprocess.run([*prefix, "true"], env=davit.env).returncode != 0:
        pytest.skip("making a network namespace needs root here")
    cluster.run(prefix=prefix).stop()
    server = cluster.start(nested("kubernetesMasterConfig.masterIP", None), prefix=prefix)
    assert "kubernetesMasterConfig.masterIP: not set" in server.failure()


@pytest.mark.parametrize("overlay, place, reason", [
    (plugins({"EventRateLimit": {"configuration": {"kind": "Wrong"}}}),
     ":3: admissionConfig.pluginConfig.EventRateLimit: ", "Wrong"),
    (arguments(v=1, goaway_chance=0.9),
     ":4: kubernetesMasterConfig.apiServerArguments.goaway-chance: ", "greater than 0.02"),
    ({"auditConfig": {"enabled": True, "policyConfiguration": {"rules": [{"level": "Loud"}]}}},
     ":3: auditConfig.policyConfiguration: ", "Loud"),
])
def test_a_failed_start_ends_with_the_childs_reason_and_the_line(
        cluster, davit, overlay, place, reason):
    server = cluster.start(overlay)
    assert re.search(f"{place}kube-apiserver exited with status 1: .*{reason}", server.failure())
    server.assert_nothing_is_left()


def test_etcds_failure_is_tied_to_its_line_and_the_apiserver_never_starts(cluster, davit):
    data = davit.folder / "data"
    data.mkdir()
    (data / "member").touch()
    server = cluster.start(nested("etcdConfig.storageDirectory", str(data)))
    assert re.search(r":2: etcdConfig.storageDirectory: etcd exited .*member", server.failure())
    assert len(server.children) == 1
    server.assert_nothing_is_left()


def test_a_file_in_place_of_the_data_folder_is_tied_to_its_line(cluster):
    server = cluster.start(nested("etcdConfig.storageDirectory", str(cluster.config)))
    assert re.search(r":2: etcdConfig.storageDirectory: make folder .*exists", server.failure())
    assert not server.children
    server.assert_nothing_is_left()


def test_an_etcd_that_is_not_trusted_is_tied_to_its_url(cluster):
    start_etcd(cluster)
    server = cluster.start({"etcdConfig": None, "etcdClientInfo": {
        "ca": str(cluster.pki / "ca.crt")}})
    assert re.search("etcdClientInfo.urls: .* these certificates trust each", server.failure())


def test_a_port_in_use_starts_nothing(cluster):
    with socket.create_server(("127.0.0.1", cluster.port)):
        server = cluster.start()
        assert f"servingInfo.bindAddress: 127.0.0.1:{cluster.port}: address already in use" \
            in server.failure()
    assert server.children == []


def test_another_server_on_the_port_is_not_taken_for_the_child(cluster, davit):
    """The port is taken after davit looked, by a server with the very same config."""
    stall = script(davit.folder / "stall", f'case "$*" in *--version|--help) '
                   f'exec {apiserver("1.34")} "$@";; esac; exec sleep 600')
    waiting = cluster.start(words=["--apiserver", stall]).wait_for_log("started kube-apiserver")
    other = cluster.start({"etcdConfig": None}, words=["--webhook-port", free_port()])
    assert "is another one on that port?" in waiting.failure()
    other.process.kill()  # it has lost its etcd
    assert "davit: ready" not in waiting.log


@pytest.mark.usefixtures("stand_in")
def test_children_never_outlive_davit_even_behind_a_wrapper(cluster, davit):
    pid_file = davit.folder / "pid"
    wrapper = script(davit.folder / "etcd",
                     f'exec </dev/null; {BINARIES}/etcd "$@" & echo $! >{pid_file}; wait')
    server = cluster.run(words=["--etcd", wrapper])
    everyone = [*server.children, int(pid_file.read_text())]
    assert all(map(is_running, everyone))
    server.process.kill()
    wait_for(lambda: not any(map(is_running, everyone)), "the children to end")

    assert davit.leftovers() != []
    cluster.run().stop()
    assert davit.leftovers() == [], "the next run sweeps up"


def test_a_stop_during_the_start_is_clean(cluster, davit):
    server = cluster.start().wait_for_log("started kube-apiserver")
    server.stop()
    server.assert_nothing_is_left()


def test_a_second_signal_cuts_the_shutdown_delay_short(cluster, davit):
    server = cluster.run(arguments(shutdown_delay_duration="10m"))
    server.process.terminate()
    wait_for(lambda: cluster.request("GET", "/readyz")[0] != 200, "the delay to begin")
    assert cluster.request("GET", "/api/v1/namespaces")[0] == 200
    server.stop()
    server.assert_nothing_is_left()


def test_a_log_that_nobody_reads_holds_up_neither_the_server_nor_the_stop(cluster, davit):
    with subprocess.Popen([DAVIT, "run", "-c", cluster.config, "--", "--v=8"], env=davit.env,
                          stderr=subprocess.PIPE) as process:
        try:
            wait_for(quietly(lambda: cluster.request("GET", "/readyz")[0] == 200), "the server")
            process.terminate()
            assert process.wait(60) == 0
        finally:
            process.kill()
        assert b"davit: stopped" not in process.stderr.read(), "the pipe was to be full"


def test_the_default_runtime_folder_is_closed_to_others(cluster, davit):
    folder = davit.folder / f"tmp/davit-{os.geteuid()}"
    folder.mkdir()
    folder.chmod(0o777)
    cluster.start({"etcdConfig": None}).wait_for_log("waiting for etcd")
    assert folder.stat().st_mode & 0o777 == 0o700


def boot_configs(davit, version, configs):
    if not SHARED.exists():
        pytest.skip("the real configs of ../shared are not here")
    result = subprocess.run(
        [SHARED / "tools/boot-configs", DAVIT, TOOLS / version, "--etcd", BINARIES / "etcd",
         "--hooks", *sorted(SHARED.glob(f"configs/{configs}"))],
        env={**davit.env, "CACHE_DIRECTORY": davit.env["XDG_CACHE_HOME"]}, capture_output=True,
        text=True)
    return result.stdout


def test_real_configs_boot(davit, heavy):
    output = boot_configs(davit, "1.34", "boots/*")
    assert re.search(r"^([1-9]\d*) of \1 configs boot$", output, re.M), output


@pytest.mark.parametrize("name, cause", [
    ("kas-06", "is not a level"),
    ("master-02", "plugin: no such admission plugin"),
    ("master-03", "plugin: no such admission plugin"),
])
def test_real_configs_that_cannot_run_name_the_cause(davit, name, cause):
    assert cause in boot_configs(davit, "1.34", f"refused/{name}.yaml")
