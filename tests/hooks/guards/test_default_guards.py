"""What a config that names no guard gets."""
import sccs
from cluster_commands import kubectl, up
from guards import container_pod, manifest
from harness import FORCED_OFF, plugins

NO_ACCOUNTS = plugins({"ServiceAccount": FORCED_OFF})
ON_HOST = sccs.pod("p", {"privileged": True}, volumes=[{"name": "v", "hostPath": {"path": "/"}}])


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
