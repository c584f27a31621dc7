"""`up`, `down`, `ls`, `logs` and `kubeconfig`."""
import os
import signal
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml

from cluster_commands import assert_nothing_is_left, kubectl, launch, listed, processes, succeed, up
from harness import apiserver, arguments, nested, script, wait_for


@pytest.mark.smoke
def test_a_cluster_outlives_the_command_and_is_private(davit):
    first = up(davit, "web", "--apiserver", apiserver("1.29"))
    assert first["created"] and first["serverVersion"].startswith("v1.29.")
    kubectl(davit, "create", "configmap", "kept")
    again = davit("up", "web")
    assert again.returncode == 0 and "already running" in again.stdout
    assert "differs in" in again.stderr
    for words in (["--apiserver", apiserver("1.34")], ["--openshift"]):
        other = davit("up", "web", *words)
        assert (other.returncode, other.stdout) == (1, "") and "differs in" in other.stderr
    assert [(one["name"], one["state"], one["server"]) for one in listed(davit)] == [
        ("web", "ready", first["server"])]
    assert succeed(davit, "ls").splitlines()[1].split()[:3] == ["web", "up", "ready"]
    alone = davit.write(succeed(davit, "kubeconfig", "web"))
    kubectl(davit, "--kubeconfig", alone, "get", "configmap", "kept")
    assert "did you mean web?" in davit("logs", "wbe").stderr

    (folder,) = davit.folder.glob("home/.local/state/davit/clusters/*")
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert stat.S_IMODE(Path(first["kubeconfig"]).stat().st_mode) == 0o600
    own = [f"pid={pid}," for pids in processes(davit).values() for pid in pids]
    sockets = subprocess.run(["ss", "-Hltnp"], env=davit.env, capture_output=True, text=True).stdout
    addresses = [line.split()[3] for line in sockets.splitlines() if any(p in line for p in own)]
    assert len(addresses) == 4 and all(one.startswith("127.0.0.1:") for one in addresses)
    etcd = yaml.safe_load((folder / "master-config.yaml").read_text())["etcdClientInfo"]["urls"][0]
    curl = ["curl", "-fs", "--noproxy", "*", "--cacert", "etcd-ca.crt", f"{etcd}/version"]
    assert [subprocess.run([*curl, *identity], cwd=folder / "pki").returncode == 0 for identity in (
        [], ["--cert", "etcd-client.crt", "--key", "etcd-client.key"])] == [False, True]

    follower = launch(davit, "logs", "-f", "web", stdout=subprocess.PIPE)
    assert follower.stdout.readline().startswith("davit: started etcd")
    with ThreadPoolExecutor(1) as pool:
        rest = pool.submit(follower.stdout.read)
        succeed(davit, "down", "web")
        assert rest.result(60).endswith("davit: stopped\n") and follower.wait() == 0
    assert_nothing_is_left(davit)
    assert "no cluster is named web" in davit("down", "web").stderr


@pytest.mark.usefixtures("stand_in")
def test_eight_at_once_into_one_kubeconfig_and_two_for_one_name(davit):
    names = [f"c{number}" for number in range(8)]
    with ThreadPoolExecutor(9) as pool:
        results = list(pool.map(lambda name: up(davit, name), [*names, "c0"]))
    assert sum(result["created"] for result in results) == 8
    assert len({result["kubeconfig"] for result in results}) == 1
    identities = {kubectl(davit, "--context", f"davit-{name}", "get", "--raw",
                          "/api/v1/namespaces/default") for name in names}
    assert len(identities) == 8
    succeed(davit, "down", "--all")
    assert kubectl(davit, "config", "get-contexts", "-o", "name") == ""
    assert_nothing_is_left(davit)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_up_leaves_nothing(davit, number):
    process = launch(davit, "up", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    wait_for(lambda: "etcd" in processes(davit), "the start")
    process.send_signal(number)
    assert process.wait(60) == -number
    if number == signal.SIGKILL:
        wait_for(lambda: not processes(davit), "every process to end")
    assert_nothing_is_left(davit)
    assert not (davit.folder / "home/.kube/config").exists()


@pytest.mark.parametrize("overlay, cause", [
    (arguments(goaway_chance=0.9), "goaway-chance: kube-apiserver exited with status 1: "),
    (arguments(etcd_server="x"), "did you mean etcd-servers?"),
    (nested("servingInfo.bindAddress", "0.0.0.0:8443"), "listens on loopback only"),
    (nested("etcdConfig.peerServingInfo.bindAddress", ":7001"), "listens on loopback only"),
    (nested("etcdConfig.storageDirectory", "data"), "data is its own"),
])
def test_a_failed_start_gives_its_cause_and_leaves_nothing(davit, overlay, cause):
    result = davit("up", "-c", davit.write(overlay))
    assert result.returncode == 1 and cause in result.stderr.splitlines()[-1], result.stderr
    assert_nothing_is_left(davit)


@pytest.mark.parametrize("answers", ["*--version|--help", "nothing"])
def test_a_start_that_hangs_ends_at_the_timeout(davit, answers):
    stuck = script(davit.folder / "stuck", f'case "$*" in {answers}) exec {apiserver("1.34")} "$@"'
                                           ";; esac; echo thinking >&2; exec sleep 600")
    result = davit("up", "--apiserver", stuck, "--timeout", "5s")
    assert result.returncode == 1 and "not ready within --timeout, 5 s" in result.stderr
    assert answers == "nothing" or "kube-apiserver: thinking" in result.stderr
    wait_for(lambda: not processes(davit), "every process to end")
    assert_nothing_is_left(davit)


@pytest.mark.usefixtures("stand_in")
def test_a_cluster_that_died_or_froze_is_cleared_away(davit):
    up(davit, "dead")
    os.kill(*processes(davit)["davit"], signal.SIGKILL)
    wait_for(lambda: not processes(davit), "every process to end")
    assert "davit: ready" in succeed(davit, "logs", "dead")
    assert "removing cluster dead, which has ended" in davit("ls").stderr
    up(davit, "frozen")
    os.kill(*processes(davit)["davit"], signal.SIGSTOP)
    assert listed(davit)[0]["state"] == "silent"
    succeed(davit, "down", "frozen")
    assert kubectl(davit, "config", "get-contexts", "-o", "name") == ""
    wait_for(lambda: not processes(davit), "every process to end")
    assert_nothing_is_left(davit)


@pytest.mark.parametrize("name", ["", "Web", "a.b", "a_b", "../x", "a-", "a b", "x" * 64, "é"])
def test_a_name_that_is_not_a_dns_label_is_refused(davit, name):
    for command in ("up", "down", "logs", "kubeconfig"):
        result = davit(command, name)
        assert result.returncode == 2 and "is not a DNS label" in result.stderr
