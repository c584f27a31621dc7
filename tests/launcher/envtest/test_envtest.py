"""`davit envtest`, driven as envtest drives its binaries."""
import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from cluster_commands import assert_nothing_is_left, folders, listed, processes, succeed
from envtest import Environment
from harness import (BINARIES, FORCED_OFF, ROOT, apiserver, arguments, crd, nested, plugins,
                     wait_for)
from sccs import RBAC, REFUSAL, namespace, pod, privileged

CONFIG_MAPS = "/api/v1/namespaces/default/configmaps"
QUOTAS = "/apis/quota.openshift.io/v1/clusterresourcequotas"


def assets(davit, *words):
    return Path(succeed(davit, "envtest", "the assets", *words).rstrip("\n"))


def test_four_at_once_have_their_own_users_and_are_ready_when_start_returns(davit, heavy):
    folder = assets(davit, "--strict", "--openshift", "--manifests",
                    davit.write(crd("widgets.example.com", "Widget")))
    assert folder == davit.folder / "the assets"

    def suite(_):
        with Environment(folder, davit.env) as env:
            # With no wait, as the hooks have been ready before the first answer.
            env.create("/apis/example.com/v1/namespaces/default/widgets", {
                "apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "only"}})
            env.create("/api/v1/namespaces/default/pods", pod())
            pods, dev = namespace(env, "app"), env.add_user("dev")
            assert env.request("GET", pods, identity=dev)[0] == 403
            env.create(f"{RBAC}/namespaces/app/rolebindings", {
                "metadata": {"name": "dev"}, "roleRef": {"kind": "ClusterRole", "name": "edit"},
                "subjects": [{"kind": "User", "name": "dev"}]})
            made = wait_for(lambda: (reply := env.request("POST", pods, pod(), dev))[0] == 201
                            and reply[1], "the role and the service account")
            assert made["metadata"]["annotations"]["openshift.io/scc"] == "restricted-v2"
            assert made["spec"]["serviceAccountName"] == "default"
            assert REFUSAL in env.request("POST", pods, privileged("root"), dev)[1]["message"]
            scoped = {"Impersonate-User": "admin", "Impersonate-Group": "system:cluster-admins",
                      "Impersonate-Extra-scopes.authorization.openshift.io": "user:info"}
            assert "scopes" in env.request("GET", pods, headers=scoped)[1]["message"]
            assert env.stop() == 0, env.log[-3000:]

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(suite, range(4)))
    assert_nothing_is_left(davit)


def test_envtests_flags_and_certificates_win_but_scope_and_forced_plugins_stay(davit):
    other = davit.init().pki
    config = davit.write({
        **arguments(authorization_mode=["Scope", "AlwaysAllow"]),
        **plugins({"LimitRanger": FORCED_OFF}),
        "servingInfo": {"certFile": str(other / "server.crt"), "keyFile": str(other / "server.key"),
                        "bindAddress": "127.0.0.1:1"}})
    folder = assets(davit, "-c", config, "--", "--max-requests-inflight=77", "--event-ttl=2h",
                    "--audit-log-path", "relative.log")
    with Environment(folder, davit.env, runtime_config="batch/v1=false", event_ttl="3h") as env:
        (server,) = processes(davit)["kube-apiserver"]
        words = Path(f"/proc/{server}/cmdline").read_text().split("\0")
        assert {"--max-requests-inflight=77",
                f"--audit-log-path={davit.folder}/relative.log"} < set(words)
        assert [word for word in words if "--event-ttl" in word][-1] == "--event-ttl=3h"
        assert {word.partition("=")[2] for word in words if "--disable-admission" in word} == {
            "LimitRanger", "ServiceAccount"}
        (path,) = (word.partition("=")[2] for word in words if "--authorization-config" in word)
        assert [one["type"] for one in json.loads(Path(path).read_text())["authorizers"]] == [
            "Webhook", "RBAC"]
        assert env.request("GET", "/apis/batch/v1")[0] == 404
        service = env.request("GET", "/api/v1/namespaces/default/services/kubernetes")[1]
        assert service["spec"]["clusterIP"] == "10.0.0.1"
        assert env.request("GET", QUOTAS)[0] == 200
        assert [one["name"][:8] for one in listed(davit)] == ["envtest-"]
        wait_for(lambda: "kube-apiserver: " in env.log, "the server's log")
    assert_nothing_is_left(davit)


def test_the_relay_carries_large_bodies_and_watches_and_data_outlasts_a_restart(davit):
    env = Environment(assets(davit), davit.env, disable_admission_plugins=None)
    assert env.start()
    refusal = env.request("POST", "/api/v1/namespaces/default/pods", pod())[1]["message"]
    assert "serviceaccount" in refusal, "the plugin is on, as envtest did not turn it off"
    watch = env.connect()
    watch.request("GET", f"{CONFIG_MAPS}?watch=true")
    stream = watch.getresponse()
    for number in range(12):
        env.create(CONFIG_MAPS, {"metadata": {"name": f"m{number}"}, "data": {"k": "x" * 900000}})
    assert [len(json.loads(stream.readline())["object"]["data"]["k"]) for _ in range(12)] == [
        900000] * 12
    env.change("DELETE", f"{RBAC}/clusterroles/system:aggregate-to-view")
    uid = env.request("GET", f"{RBAC}/clusterroles/view")[1]["metadata"]["uid"]
    assert env.stop(keeps_data=True) == 0
    with env:
        assert len(env.request("GET", CONFIG_MAPS)[1]["items"]) == 12
        assert env.request("GET", f"{RBAC}/clusterroles/view")[1]["metadata"]["uid"] == uid
        assert "loaded a seed" not in env.log, "a seed must not overwrite data"
    with Environment(env.assets, davit.env, disable_admission_plugins=None) as fresh:
        wait_for(lambda: "loaded a seed" in fresh.log, "the log")
        assert fresh.request("GET", CONFIG_MAPS)[1]["items"] == []
    assert_nothing_is_left(davit)


@pytest.mark.parametrize("moment", ["starting", "started"])
def test_the_death_of_the_tests_leaves_nothing(davit, moment):
    tests = davit.adopt(subprocess.Popen(
        [sys.executable, "-B", ROOT / "tests/support/envtest.py", assets(davit)],
        env={**davit.env, "PYTEST_XDIST_WORKER": os.environ.get("PYTEST_XDIST_WORKER", "gw0")},
        stdout=subprocess.PIPE, text=True))
    if moment == "started":
        assert tests.stdout.readline() == "started\n"
    wait_for(lambda: len(processes(davit).get("davit", ())) == 3, "both wrappers and the cluster")
    tests.kill()
    wait_for(lambda: not processes(davit), "the servers to end")
    assert folders(davit) == []


def test_a_kill_or_a_failure_ends_the_server_and_leaves_nothing(davit):
    with Environment(assets(davit), davit.env) as env:
        os.killpg(env.processes[-1].pid, signal.SIGKILL)
        assert env.stop() == -signal.SIGKILL
    wait_for(lambda: not processes(davit), "the cluster to end")

    manifest = davit.write({"apiVersion": "v1", "kind": "Absent", "metadata": {"name": "a"}})
    env = Environment(assets(davit, "--manifests", manifest), davit.env)
    assert not env.start() and env.stop() == 1
    assert "does not serve kind Absent" in env.log and "has refused a manifest" in env.log
    assert_nothing_is_left(davit)


def test_the_folder_never_leads_davit_back_to_itself(davit):
    folder = assets(davit)
    before = {path.name: path.read_text() for path in folder.iterdir()}
    result = davit("envtest", folder, "--strict", env={"KUBEBUILDER_ASSETS": str(folder)})
    assert result.returncode == 0 and result.stderr == ""
    assert (folder / "kube-apiserver").read_text().replace("    --strict \\\n", "") == before[
        "kube-apiserver"]
    assert "is davit itself" in davit("up", "--apiserver", folder / "kube-apiserver").stderr
    assets(davit, "--apiserver", apiserver("1.29"))
    for program, words, version in [("kube-apiserver", ["--version"], "v1.29."),
                                    ("kubectl", ["version", "--client"], "v1.34.")]:
        assert version in subprocess.check_output([folder / program, *words], text=True)


def test_what_cannot_work_is_refused_before_envtest_would_hide_it(davit):
    def refusal(*words, **options):
        result = davit("envtest", *words, **options)
        assert result.returncode != 0 and result.stdout == "/dev/null/davit-envtest-failed\n"
        return result.stderr

    (davit.folder / "real").mkdir()
    (davit.folder / "real/etcd").symlink_to(BINARIES / "etcd")
    assert "real already has etcd" in refusal("real") and (davit.folder / "real/etcd").is_symlink()
    assert "no such flag" in refusal("new", "--", "--no-such=1")
    assert "Configure()" in refusal("new", "--", "--authorization-mode", "AlwaysAllow")
    assert "absent" in refusal("new", "--manifests", "absent")
    assert "must be a file" in refusal("new", "-c", "-", input="{}")
    assert "envtest starts the etcd" in refusal(
        "new", "-c", davit.write(nested("etcdConfig.storageDirectory", "data")))
    assert "has no apiVersion" in refusal("new", "--manifests", davit.write("a: b"))
    for name, value in [("TEST_ASSET_KUBE_APISERVER", str(apiserver("1.34"))),
                        ("USE_EXISTING_CLUSTER", "True")]:
        assert name in refusal("new", env={name: value})
    assert not (davit.folder / "new").exists()
    davit.write("2\n", "newer/.davit-envtest")
    assert "a newer davit" in refusal("newer")
