"""No request gets in unjudged: not at a start, nor through an edit, nor under davit's name."""
import re
import socket
import subprocess

import pytest

import certificates
import quotas
import sccs
from cluster_commands import succeed
from harness import (ROOT, UNGUARDED, VERSIONS, WEBHOOKS, apiserver, arguments, free_port, nested,
                     wait_for)
from intruders import close_namespace, intruding
from sharing import SharedCluster

NOTHING_ON = [*UNGUARDED, "--skip-hook", quotas.HOOK]


@pytest.fixture(scope="module")
def shared(module_davit):
    return SharedCluster(module_davit)


@pytest.fixture
def served(shared):
    shared.serve(sccs.ON)
    return shared


@pytest.mark.parametrize("words", [*(["--apiserver", apiserver(each)] for each in VERSIONS),
                                   ["--front-door"]], ids=[*VERSIONS, "door"])
def test_a_first_start_lets_nothing_in(cluster, words):
    with intruding(cluster, "first"):
        server = cluster.run(sccs.ON, words=words)
    assert "warning" not in "".join(line for line in server.own_lines if "hook" in line)


def test_nor_does_a_restart_that_turns_things_on_or_a_restore_from_before(cluster, davit):
    server = cluster.run(sccs.ON, words=UNGUARDED)
    close_namespace(cluster, "closed")
    server.stop()
    server = cluster.run(sccs.ON, words=NOTHING_ON)
    assert cluster.request("GET", WEBHOOKS)[1]["items"] == []
    succeed(davit, "backup", "before.db", env=server.env)
    for is_restored in (False, True):
        server.stop()
        if is_restored:
            assert cluster.command("restore", words=["before.db"]).returncode == 0
        with intruding(cluster, "guarded"), intruding(cluster, "closed", quotas.pod):
            server = cluster.run(sccs.ON)


def test_a_lone_davit_takes_its_former_self_for_a_stalled_replica_and_still_serves(cluster):
    """On another port it is another replica, as it is after a reboot or on another machine."""
    def address():
        return nested("servingInfo.bindAddress", f"127.0.0.1:{cluster.port}")

    def move(words):
        server.process.kill()
        server.wait()
        cluster.port = free_port()
        return cluster.run(sccs.ON, address(), words=words,
                           env={"XDG_STATE_HOME": server.env["XDG_STATE_HOME"]})

    server, webhook_port = cluster.run(sccs.ON), free_port()
    pods = sccs.namespace(cluster, "a")
    with intruding(cluster, "a"):
        server = move([])
    assert "waiting to see if a replica still uses it" in server.log
    assert sccs.verdict(cluster, pods, sccs.pod(), None) == "anyuid"
    with intruding(cluster, "a"):
        server.stop()
        server = cluster.run(sccs.ON, address(), words=["--webhook-port", webhook_port])
    server = move(NOTHING_ON)
    assert cluster.request("GET", sccs.VALIDATING)[0] == 200
    assert sccs.verdict(cluster, pods, sccs.privileged(), None) == "unjudged"
    server.stop()
    with socket.create_server(("127.0.0.1", webhook_port)):
        cluster.run(sccs.ON, address(), words=NOTHING_ON)
        assert sccs.verdict(cluster, pods, sccs.privileged(), None) == "unjudged"


@pytest.mark.parametrize("path", [sccs.MUTATING, sccs.VALIDATING], ids=["mutating", "validating"])
def test_only_davit_may_change_the_registration(served, path):
    close_namespace(served, name := path.split("/")[-2])
    namesake = certificates.issue(served, "system:davit", groups=["system:masters"])
    with intruding(served, "edits"), intruding(served, name, quotas.pod):
        for identity in ("admin", namesake):
            for request in (("DELETE", path), ("DELETE", path.rpartition("/")[0]),
                            ("PATCH", path, {"webhooks": []})):
                status, reply, _ = served.request(*request, identity=identity)
                assert status == 403 and "only davit may change" in reply["message"], request


def test_a_policy_that_is_changed_or_removed_comes_back(served):
    path = f"{sccs.POLICIES}/00-davit-guards"
    users, *others = variables = served.request("GET", path)[1]["spec"]["variables"]
    more = {**users, "expression": users["expression"][:-1] + ',["system:admin",""]]'}
    served.change("PATCH", path, {"spec": {"variables": [more, *others]}})
    wait_for(lambda: served.request("GET", path)[1]["spec"]["variables"] == variables, "its users")
    served.change("DELETE", path)
    wait_for(lambda: served.request("GET", path)[0] == 200, "the policy")
    wait_for(lambda: served.request("DELETE", f"{sccs.VALIDATING}?dryRun=All")[0] == 403, "it")


def test_a_certificate_with_davits_name_is_under_quota(served):
    close_namespace(served, "namesake")
    sccs.let_everyone_make_pods(served)
    for groups in ([], ["system:masters"]):
        identity = certificates.issue(served, "system:davit", groups=groups)
        reply = served.request("POST", "/api/v1/namespaces/namesake/pods", sccs.pod(), identity)[1]
        assert "exceeded quota" in reply["message"]


def test_a_pod_under_guards_and_quota_costs_two_calls(served):
    def calls():
        text = served.request("GET", "/metrics")[1]
        return sum(map(int, re.findall(r"^apiserver_admission_webhook_request_total\S* (\d+)$",
                                       text, re.M)))

    pods = quotas.namespace(served, "counted", "counted")
    quotas.create(served, "counted", {"pods": "5"})
    before = calls()
    served.create(pods, sccs.pod())
    assert calls() - before == 2
    wait_for(lambda: quotas.used(served, "counted") == {"pods": "1"}, "the count")


def test_the_manuals_command_removes_it_all(served):
    command = re.search(r"kubectl delete --as.*?00-davit-guards",
                        (ROOT / "docs/guards.md").read_text(), re.S)[0]
    result = subprocess.run(["sh", "-c", f"{command} --dry-run=server"], capture_output=True,
                            env={**served.davit.env, "KUBECONFIG": str(served.kubeconfig)})
    assert result.returncode == 0 and result.stdout.count(b"deleted") == 4, result


ENCRYPTED = {"resources": ["*.*"], "providers": [
    {"aescbc": {"keys": [{"name": "k", "secret": "A" * 43 + "="}]}}]}
PLAIN = {"resources": ["*.admissionregistration.k8s.io"], "providers": [{"identity": {}}]}


def encrypting(davit, *entries):
    return arguments(encryption_provider_config=str(davit.write({
        "apiVersion": "apiserver.config.k8s.io/v1", "kind": "EncryptionConfiguration",
        "resources": list(entries)})))


def test_a_config_that_keeps_davit_from_registering_early_is_refused(cluster, davit):
    elsewhere = "admissionregistration.k8s.io/validatingwebhookconfigurations#https://127.0.0.1:1"
    for layer in (encrypting(davit, ENCRYPTED), arguments(etcd_servers_overrides=elsewhere)):
        result = cluster.command("check", layer)
        assert result.returncode == 1 and "--without guarded-start" in result.stderr
        for words in (["--front-door"], ["--without", "guarded-start"]):
            assert cluster.command("check", layer, words=words).returncode == 0
    with intruding(cluster, "first"):
        server = cluster.run(sccs.ON, layer := encrypting(davit, PLAIN, ENCRYPTED))
    close_namespace(cluster, "closed")
    server.stop()
    cluster.run(sccs.ON, layer, words=NOTHING_ON).stop()
    with intruding(cluster, "closed", quotas.pod):
        cluster.run(sccs.ON, layer, words=UNGUARDED)
    wait_for(lambda: quotas.limited(cluster) == ["pods", "pods/resize"], "only the rules in need")


def test_a_stored_registration_that_cannot_be_read_needs_the_waiver(cluster, davit):
    waiver = ["--without", "guarded-start"]
    cluster.run(encrypting(davit, ENCRYPTED), words=waiver).stop()
    layer = encrypting(davit, {**PLAIN, "providers": PLAIN["providers"] + ENCRYPTED["providers"]})
    server = cluster.start(layer)
    assert "encrypted or damaged; to start all the same, add --without guarded-start" in (
        server.failure())
    assert "started kube-apiserver" not in server.log
    cluster.start(layer, words=waiver).wait_for_log("encrypted or damaged").wait_for_log(
        "started kube-apiserver")
