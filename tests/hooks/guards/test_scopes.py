"""The Scope authorizer, on a real server."""
import json
import os
import re
import signal

import pytest

from guards import SCOPES, grant
from harness import UNGUARDED, apiserver, arguments, wait_for
from sccs import RBAC, namespace

MAPS, SECRETS = (f"/api/v1/namespaces/a/{plural}" for plural in ("configmaps", "secrets"))
DECISIONS = 'davit_guard_decisions_total{guard="Scope"'


def ask(cluster, path, scopes, user="owner"):
    connection = cluster.connect()
    connection.putrequest("GET", path)
    for header in [("Impersonate-User", user), *((SCOPES, scope) for scope in scopes)]:
        connection.putheader(*header)
    connection.endheaders()
    response = connection.getresponse()
    text = response.read().decode()
    connection.close()
    if response.status == 403:
        return json.loads(text)["message"]
    return "allowed" if response.status == 200 else text


def add_owner(cluster):
    namespace(cluster, "a")
    reader, _ = grant("x:reader", [""], ["configmaps", "secrets"], ["list"])
    role, binding = grant("all", ["*"], ["*"], ["*"], "owner", "User")
    for each in (reader, role, binding):
        cluster.create(f"{RBAC}/{each['kind'].lower()}s", each)
    wait_for(lambda: ask(cluster, MAPS, []) == "allowed", "the role")


@pytest.fixture(scope="module")
def scoped(module_davit):
    cluster = module_davit.init()
    cluster.server = cluster.run(arguments(authorization_mode="Scope,SystemMasters,RBAC,Node"),
                                 status=True)
    add_owner(cluster)
    yield cluster
    cluster.server.stop()


@pytest.mark.parametrize("path, scopes, words", [
    (SECRETS, ["user:full"], "allowed"),
    (MAPS, ["user:info"], "scopes [user:info] prevent this action"),
    ("/version", ["user:info"], "allowed"),
    ("/api/v1/namespaces/a", ["user:list-projects"], "allowed"),
    ("/api/v1/namespaces", ["user:list-projects"], "prevent this action"),
    (MAPS, ["role:x:reader:a"], "allowed"),
    (MAPS, ["role:x:reader:*"], "allowed"),
    (MAPS, ["role:x:reader:b"], "prevent this action"),
    (SECRETS, ["role:x:reader:a"], "prevent this action"),
    (SECRETS, ["role:x:reader:a:!"], "allowed"),
    (MAPS, ["role:all:a"], "prevent this action"),
    (MAPS, ["role:all:a:!"], "allowed"),
    (MAPS, ["role:absent:a", "role:x:reader:a"], "allowed"),
    (MAPS, ["role:../../x:a"], "prevent this action"),
    (MAPS, ["role:reader"], "bad format for scope"),
    (MAPS, ["other"], 'no scope evaluator found for "other"'),
    (MAPS, ["user:full"] * 257, "at most 256 scopes"),
], ids=lambda value: str(value)[:40])
def test_a_scope_narrows_what_its_user_may_do(scoped, path, scopes, words):
    assert words in ask(scoped, path, scopes)


def test_a_scope_grants_nothing(scoped):
    assert ask(scoped, MAPS, ["user:full"], "guest").endswith('in the namespace "a"')


def test_a_change_to_a_role_counts_at_once(scoped):
    scoped.create(f"{RBAC}/clusterroles", grant("brief", [""], ["configmaps"], ["list"])[0])
    assert ask(scoped, MAPS, ["role:brief:a"]) == "allowed"
    scoped.change("DELETE", f"{RBAC}/clusterroles/brief")
    assert "prevent this action" in ask(scoped, MAPS, ["role:brief:a"])


def test_a_stalled_davit_denies_a_scoped_request_and_an_unscoped_one_never_reaches_it(scoped):
    def decisions():
        return [line for line in scoped.server.status("/metrics")[1].splitlines()
                if line.startswith(DECISIONS)]

    before = decisions()
    assert ask(scoped, MAPS, ["user:full"]) == "allowed" and decisions() != before
    before = decisions()
    assert ask(scoped, MAPS, []) == "allowed" and decisions() == before
    os.kill(scoped.server.process.pid, signal.SIGSTOP)
    try:
        assert ask(scoped, MAPS, []) == "allowed"
        assert re.search("(deadline|Timeout) exceeded", ask(scoped, MAPS, ["user:full"]))
    finally:
        os.kill(scoped.server.process.pid, signal.SIGCONT)


@pytest.fixture(scope="module")
def other(module_davit):
    """Another kube-apiserver, to be the webhook. Only in this one has the owner rights."""
    cluster = module_davit.init("other")
    cluster.run(words=UNGUARDED)
    add_owner(cluster)
    return cluster


@pytest.mark.parametrize("source, version", [("flags", "1.34"), ("file", "1.33")])
def test_scope_lives_beside_the_users_own_webhook(davit, cluster, other, source, version):
    kubeconfig = davit.write(other.kubeconfig.read_text().replace(
        f":{other.port}", f":{other.port}/apis/authorization.k8s.io/v1/subjectaccessreviews"))
    config = arguments(authorization_mode="Scope,RBAC,Webhook", authorization_webhook_version="v1",
                       authorization_webhook_config_file=str(kubeconfig))
    if source == "file":
        config = arguments(authorization_mode="Scope", authorization_config=str(davit.write({
            "apiVersion": "apiserver.config.k8s.io/v1", "kind": "AuthorizationConfiguration",
            "authorizers": [{"type": "RBAC", "name": "rbac"}, {
                "type": "Webhook", "name": "other", "webhook": {
                    "timeout": "9s", "subjectAccessReviewVersion": "v1", "failurePolicy": "Deny",
                    "connectionInfo": {"type": "KubeConfigFile",
                                       "kubeConfigFile": str(kubeconfig)}}}]})))
    cluster.run(config, words=["--apiserver", apiserver(version)])
    assert ask(cluster, MAPS, []) == ask(cluster, MAPS, ["user:full"]) == "allowed"
    assert "prevent this action" in ask(cluster, MAPS, ["user:info"])
    assert "forbidden" in ask(cluster, MAPS, [], "guest")
