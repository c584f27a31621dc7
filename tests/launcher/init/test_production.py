"""What the config of `init --production` does, with nothing changed in it."""
import pytest

import sccs
from harness import VERSIONS, apiserver, wait_for
from quotas import NO_SERVICE_ACCOUNTS
from writers import CONFIG_MAPS

ON_HOST = sccs.pod("p", {"privileged": True}, volumes=[{"name": "v", "hostPath": {"path": "/"}}])


@pytest.fixture(scope="module")
def clusters(module_davit):
    """Gives a function from a version to a cluster that runs it. Each boots once."""
    started = {}

    def running(version):
        if version not in started:
            cluster = module_davit.init(f"cluster-{version}", "--production")
            cluster.server = cluster.run(NO_SERVICE_ACCOUNTS,
                                         words=["--apiserver", apiserver(version)])
            started[version] = cluster
        return started[version]

    yield running
    # Side by side, because each waits out the config's delay.
    for cluster in started.values():
        cluster.server.process.terminate()
    assert [cluster.server.wait() for cluster in started.values()] == [0] * len(started)


@pytest.mark.parametrize("version", VERSIONS)
def test_it_runs_unchanged_and_refuses_a_privileged_pod(clusters, version):
    cluster = clusters(version)
    words = ["--apiserver", apiserver(version), "--strict"]
    assert cluster.command("check", words=words).returncode == 0
    sccs.let_everyone_make_pods(cluster)
    assert sccs.REFUSAL in sccs.verdict(cluster, sccs.namespace(cluster, "shop"), ON_HOST)
    guards = {guard["name"]: guard["state"] for guard in cluster.server.snapshot()["guards"]}
    assert guards["Scope"] == ("on" if version == "1.34" else "off")


def test_it_audits_encrypts_and_guards(clusters):
    cluster = clusters("1.34")
    result = cluster.command("check", words=["--strict", "--controllers", "all"])
    assert result.returncode == 0, result.stderr
    secret = "never in plain text"
    cluster.create("/api/v1/namespaces/default/secrets",
                   {"metadata": {"name": "s"}, "stringData": {"k": secret}})
    cluster.create(CONFIG_MAPS, {"metadata": {"name": "c"}, "data": {"k": "plain enough"}})
    stored = b"".join(path.read_bytes() for path in cluster.folder.glob("etcd/**/*")
                      if path.is_file())
    assert b"plain enough" in stored and secret.encode() not in stored
    log = cluster.folder / "audit.log"
    wait_for(lambda: '"resource":"configmaps","namespace":"default"' in log.read_text(), "the log")
    assert '"resource":"secrets","namespace":"default"' in log.read_text()
    assert secret not in log.read_text() and "plain enough" not in log.read_text()
    assert cluster.request("GET", "/debug/pprof/")[0] == 404
    on = {guard["name"] for guard in cluster.server.snapshot()["guards"] if guard["state"] == "on"}
    assert {"SecurityContextConstraint", "Scope", "ExternalIPRanger"} <= on
    assert cluster.request("GET", f"{sccs.SCCS}/restricted-v2")[0] == 200
