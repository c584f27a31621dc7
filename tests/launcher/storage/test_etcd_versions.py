"""What davit does about an old etcd."""
import pytest

from cluster_commands import kubectl, up
from harness import OLD_ETCD, arguments, script
from storage import start_etcd

OLD = ["--etcd", OLD_ETCD]
WATCH = "/api/v1/namespaces?watch=1&timeoutSeconds=1"


@pytest.mark.parametrize("version, has_gate, warns", [
    ("3.3.27", True, True), ("3.4.20", True, True), ("3.4.21", True, False),
    ("3.4.31", False, False), ("3.5.4", True, True), ("3.5.5", True, False),
    ("3.5.13", False, False), ("3.6.0", False, False)])
def test_each_version_gets_the_gate_and_the_warning_that_it_needs(cluster, davit, version, has_gate,
                                                                  warns):
    words = ["--etcd", script(davit.folder / "etcd", f"echo etcd Version: {version}")]
    gates = davit.plan(cluster.config, words=words)["feature-gates"]
    assert gates == ["WatchList=false"] * has_gate
    result = cluster.command("check", words=words)
    assert (result.returncode, "can lose an acknowledged write" in result.stderr) == (0, warns)


def test_the_configs_own_word_on_the_gate_stands(cluster, davit):
    plan = davit.plan(cluster.config, arguments(feature_gates="WatchList=true"), words=OLD)
    assert plan["feature-gates"] == ["WatchList=true"]


@pytest.mark.parametrize("is_embedded", [True, False], ids=["embedded", "external"])
def test_a_watch_with_no_resource_version_works_on_an_old_etcd(cluster, is_embedded):
    if not is_embedded:
        start_etcd(cluster, program=OLD_ETCD)
    server = cluster.run({} if is_embedded else {"etcdConfig": None}, words=OLD)
    events = cluster.kubectl("get", "--raw", WATCH).stdout
    assert '"ADDED"' in events and "Too large" not in events
    assert server.reload()["result"] == "unchanged"
    server.stop()


def test_a_strict_test_cluster_takes_an_old_etcd_and_its_watches_work(davit):
    up(davit, "--strict", *OLD)
    assert '"ADDED"' in kubectl(davit, "get", "--raw", WATCH)
