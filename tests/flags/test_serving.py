"""One real server, and what its config does to it."""
import json
import stat
from pathlib import Path

import pytest

from harness import FORCED_OFF, FORCED_ON, arguments, nested, plugins
from namespaces import Namespace

PODS = "/api/v1/namespaces/default/pods"
SYSTEMD_VARIABLES = {
    "NOTIFY_SOCKET": "@unused", "WATCHDOG_PID": "1", "WATCHDOG_USEC": "1000000",
    "LISTEN_PID": "1", "LISTEN_FDS": "1", "LISTEN_FDNAMES": "unused"}
POD_SECURITY = {"configuration": {
    "apiVersion": "pod-security.admission.config.k8s.io/v1", "kind": "PodSecurityConfiguration",
    "defaults": {"enforce": "baseline"}}}
LIMIT = {"metadata": {"name": "limit"},
         "spec": {"limits": [{"type": "Container", "max": {"cpu": "1"}}]}}


def pod(name, **container):
    return {"metadata": {"name": name}, "spec": {"containers": [
        {"name": "c", "image": "image:1", "imagePullPolicy": "Never", **container}]}}


OVER_LIMIT = pod("over-limit", resources={"limits": {"cpu": "2"}})
PRIVILEGED = pod("privileged", securityContext={"privileged": True})


@pytest.fixture(scope="module")
def served(module_davit):
    cluster = module_davit.init()
    tokens = module_davit.write("user-token,someone,1", "tokens.csv")
    cluster.server = cluster.run(
        plugins({"LimitRanger": FORCED_OFF, "ServiceAccount": FORCED_OFF,
                 "AlwaysPullImages": FORCED_ON, "PodSecurity": POD_SECURITY}),
        arguments(token_auth_file=str(tokens), api_audiences="${RUNTIME}"),
        {"auditConfig": {"enabled": True},
         "corsAllowedOrigins": ["console.example.com", r"//n[0-9]{1,3}\.example\.com$"]},
        env={**SYSTEMD_VARIABLES, "https_proxy": "http://127.0.0.1:1", "ETCD_NAME": "x"})
    yield cluster
    cluster.server.stop()
    assert module_davit.leftovers() == []


def test_without_the_entries_the_plugins_do_the_opposite(cluster):
    cluster.run(plugins({"ServiceAccount": FORCED_OFF}))
    created = cluster.create(PODS, PRIVILEGED)
    assert created["spec"]["containers"][0]["imagePullPolicy"] == "Never"
    cluster.create("/api/v1/namespaces", {"metadata": {"name": "limited"}})
    cluster.create("/api/v1/namespaces/limited/limitranges", LIMIT)
    status, reply, _ = cluster.request("POST", "/api/v1/namespaces/limited/pods", OVER_LIMIT)
    assert status == 403 and "maximum cpu" in reply["message"]


def test_a_forced_off_plugin_no_longer_acts(served):
    served.create("/api/v1/namespaces", {"metadata": {"name": "limited"}})
    served.create("/api/v1/namespaces/limited/limitranges", LIMIT)
    assert served.request("POST", "/api/v1/namespaces/limited/pods", OVER_LIMIT)[0] == 201


def test_a_forced_on_plugin_acts(served):
    assert served.create(PODS, pod("a"))["spec"]["containers"][0]["imagePullPolicy"] == "Always"


def test_a_plugins_own_config_reaches_it(served):
    status, reply, _ = served.request("POST", PODS, PRIVILEGED)
    assert status == 403 and 'violates PodSecurity "baseline' in reply["message"]


def test_generated_files_are_private(served):
    (folder,) = (served.davit.folder / "tmp").glob("*/*")
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert {stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()} == {0o600}
    assert "PodSecurity" in (folder / "admission.json").read_text()


def test_anonymous_clients_may_ask_for_health_and_nothing_else(served):
    assert served.request("GET", "/readyz", identity=None)[0] == 200
    assert served.request("GET", "/api/v1/secrets", identity=None)[0] == 403


def test_the_users_tokens_still_work_beside_davits(served):
    status, reply, _ = served.request("GET", PODS, identity=None,
                                      headers={"Authorization": "Bearer user-token"})
    assert status == 403 and 'User "someone"' in reply["message"]


def test_davits_token_is_in_no_log_or_argument(served):
    (tokens,) = (served.davit.folder / "tmp").glob("*/*/tokens.csv")
    token = tokens.read_text().splitlines()[-1].partition(",")[0]
    command = Path(f"/proc/{served.server.pid('kube-apiserver')}/cmdline").read_text()
    assert len(token) == 64 and token not in served.server.log + command
    assert "--api-audiences=${RUNTIME}\0" in command, "a user's text stays text"


def test_children_do_not_see_systemds_variables(served):
    for child in ("etcd", "kube-apiserver"):
        environment = Path(f"/proc/{served.server.pid(child)}/environ").read_text()
        assert "HOME=" in environment
        assert [name for name in SYSTEMD_VARIABLES if name in environment] == []


@pytest.mark.parametrize("host, allowed", [
    ("console.example.com:8443", True), ("n12.example.com", True),
    ("console.example.com.evil.example", False), ("consolexexample.com", False)])
def test_cors_patterns_mean_what_was_written(served, host, allowed):
    headers = served.request("GET", "/version", headers={"Origin": f"https://{host}"})[2]
    assert ("Access-Control-Allow-Origin" in headers) == allowed


def test_the_audit_log_has_standard_output_to_itself(served):
    lines = served.server.output_file.read_text().split("\n")[:-1]
    assert lines and {json.loads(line)["level"] for line in lines} == {"Metadata"}


def test_the_ipv6_wildcard_serves_both_families(davit):
    cluster = davit.init("c", "--host", "::1")
    host = Namespace(davit, ["unshare", "--map-root-user", "--net"])
    host.attach(1)
    cluster.run({**nested("servingInfo.bindAddress", f"[::]:{cluster.port}"),
                 **nested("kubernetesMasterConfig.masterIP", "10.0.1.1")}, prefix=host.enter)
    for address in ("127.0.0.1", "[::1]"):
        assert host.run("curl", "-fsS", "--cacert", cluster.pki / "ca.crt",
                        f"https://{address}:{cluster.port}/livez") == "ok"
