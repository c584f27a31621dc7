"""What a config that names no guard gets."""
import pytest

import sccs
from cluster_commands import kubectl, up
from guards import container_pod, manifest
from harness import FORCED_OFF, VERSIONS, apiserver, plugins

NO_ACCOUNTS = plugins({"ServiceAccount": FORCED_OFF})
ON_HOST = sccs.pod("p", {"privileged": True}, volumes=[{"name": "v", "hostPath": {"path": "/"}}])


@pytest.mark.parametrize("version", VERSIONS)
def test_the_production_config_runs_unchanged_and_refuses_a_privileged_pod(davit, version):
    cluster = davit.init("cluster", "--production")
    binary = ["--apiserver", apiserver(version)]
    assert cluster.command("check", words=[*binary, "--strict"]).returncode == 0
    server = cluster.run(NO_ACCOUNTS, words=binary)
    sccs.let_everyone_make_pods(cluster)
    assert sccs.REFUSAL in sccs.verdict(cluster, sccs.namespace(cluster, "shop"), ON_HOST)
    guards = {guard["name"]: guard["state"] for guard in server.snapshot()["guards"]}
    assert guards["Scope"] == ("on" if version == "1.34" else "off")


def test_a_plain_config_has_sccs_and_a_reload_says_when_they_go_off(cluster, davit):
    overlay = davit.write(NO_ACCOUNTS)
    server = cluster.run(overlay)
    sccs.let_everyone_make_pods(cluster)
    pods = sccs.namespace(cluster, "shop")
    assert sccs.REFUSAL in sccs.verdict(cluster, pods, ON_HOST)
    assert sccs.verdict(cluster, pods, sccs.pod()) == "restricted-v2"
    # The server answers the first read of the restrictions with "try again".
    cluster.kubectl("-n", "shop", "create", "rolebinding", "r", "--clusterrole=view", "--user=ann")

    davit.write(plugins(dict.fromkeys(["ServiceAccount", "SecurityContextConstraint"], FORCED_OFF)),
                overlay.name)
    assert server.reload()["result"] == "applied"
    assert "warning: reload: turning guard SecurityContextConstraint off (forced" in server.log
    assert sccs.verdict(cluster, pods, ON_HOST) == "unjudged"
    server.stop()


def test_a_test_cluster_stays_plain(davit):
    pod = container_pod(hostNetwork=True)
    pod["metadata"]["namespace"] = "shop"
    up(davit, "--manifests", davit.write([manifest("v1", "Namespace", "shop"), pod]),
       "-c", davit.write({"projectConfig": {"defaultNodeSelector": "a=b"}}))
    stored = kubectl(davit, "-n", "shop", "get", "pod", "x", "-o", "yaml")
    assert "openshift.io/scc" not in stored and "nodeSelector" not in stored
