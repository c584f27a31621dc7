"""What a released davit made opens whole in the build under test."""
import json
import re
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from cryptography import x509

import certificates
import quotas
from apiservices import APISERVICES, MANAGED, OAUTH, OPERATOR, OPERATOR_CRD, RECORD, USER
from cluster_commands import assert_nothing_is_left, kubectl, listed, succeed, up
from harness import OLD_ETCD, WEBHOOKS, wait_for
from quotas import QUOTAS, pod
from releases import RELEASES, released_program
from storage import Gateway, apiservice, as_json

SYSTEM = "/api/v1/namespaces/kube-system"
OLD_KEYS, RECORDS = "/kubernetes.io/apiservices/", "/kubernetes.io/davit/apiservices/"
LEASE = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/davit-cluster-quota"
KEPT, DELETED = "v1.kept.io", "v1.deleted.io"


@pytest.fixture(scope="module", params=RELEASES)
def release(request):
    return released_program(request.param)


def read(cluster, path):
    status, reply, _ = cluster.request("GET", path)
    assert status == 200, reply
    return reply


def handover_events(cluster):
    events = read(cluster, f"{SYSTEM}/events?fieldSelector=source=davit")["items"]
    return sorted((event["message"], event.get("count", 1)) for event in events)


def fill_quota(cluster):
    half = quotas.namespace(cluster, "half", "half")
    quotas.create(cluster, "half", {"pods": "2"})
    cluster.create(half, pod("before"))
    pods = quotas.namespace(cluster, "web", "web")
    quotas.create(cluster, "web", {"pods": "2", "requests.cpu": "1"})
    for name in "ab":
        cluster.create(pods, pod(name, quotas.container(cpu="300m")))
    wait_for(lambda: quotas.used(cluster, "web") == {"pods": "2", "requests.cpu": "600m"},
             "the count")


def hand_over(cluster):
    operator = {"apiVersion": "operator.openshift.io/v1", "kind": "Authentication",
                "metadata": {"name": "cluster"}, "status": {"managingOAuthAPIServer": True}}
    cluster.create(OPERATOR, operator)
    cluster.kubectl("annotate", "apiservice", OAUTH, f"{MANAGED}=true")
    wait_for(lambda: handover_events(cluster), "the handover")
    wait_for(lambda: "unannounced" not in read(cluster, RECORD)["data"], "the record")


def copy_old_keys(cluster):
    for name in (KEPT, DELETED):
        Gateway(cluster).put(OLD_KEYS + name, as_json(name))
    for name in (KEPT, DELETED):
        wait_for(lambda: cluster.request("GET", f"{APISERVICES}/{name}")[0] == 200, "the copy")
    cluster.kubectl("delete", "apiservice", DELETED)


def ledger(cluster):
    uid = read(cluster, f"{QUOTAS}/web")["metadata"]["uid"]
    stored = read(cluster, f"{SYSTEM}/configmaps/davit-quota-{uid}")
    return {"uid": stored["metadata"]["uid"], "version": stored["data"]["version"],
            "settled": json.loads(stored["data"]["ledger"])["settled"]}


def stored_data(cluster, server, state):
    """An object that is merely left behind is equal too, so this also has what is in use."""
    quota = read(cluster, f"{QUOTAS}/web")
    role = read(cluster, "/apis/rbac.authorization.k8s.io/v1/clusterroles/cluster-reader")
    registrations = read(cluster, WEBHOOKS)["items"]
    flags = Path(f"/proc/{server.pid('kube-apiserver')}/cmdline").read_text()
    files = [cluster.config, cluster.kubeconfig, cluster.folder / ".davit-format",
             *cluster.pki.iterdir(), state / "state-format", state / "front-door-ca.pem"]
    return {
        "files": {path: path.read_bytes() for path in files},
        "trusted proxies": Path(
            re.search("--requestheader-client-ca-file=([^\0]+)", flags)[1]).read_text(),
        "pods": read(cluster, "/api/v1/namespaces/web/pods")["items"],
        "role": role["metadata"]["uid"],
        "quota": (quota["metadata"]["uid"], quota["spec"], quota["status"]),
        "ledger": ledger(cluster),
        "lease": read(cluster, LEASE)["metadata"]["uid"],
        "webhook secret": read(cluster, f"{SYSTEM}/secrets/davit-cluster-quota"),
        "trusted webhooks": {one["clientConfig"]["caBundle"]
                             for each in registrations for one in each["webhooks"]},
        "handover record": read(cluster, RECORD),
        "handover events": handover_events(cluster),
        "etcd-prefix records": Gateway(cluster).read(RECORDS),
    }


@pytest.fixture(scope="module")
def upgraded(release, module_davit):
    """A cluster that the release made and filled, and that today's davit and etcd now run."""
    davit, name = module_davit, release.parent.name
    state = davit.folder / f"{name}-state"
    options = {"status": True, "env": {"DAVIT_STATE_DIR": str(state)}, "words": [
        "--front-door", "--manifests", davit.write(OPERATOR_CRD),
        "--apiservices", davit.write([apiservice(OAUTH), apiservice(USER)])]}
    with davit.using(release):
        cluster = davit.init(name)
        old = cluster.run(quotas.NO_SERVICE_ACCOUNTS, prefix=["env", f"DAVIT_ETCD={OLD_ETCD}"],
                          **options)
        for fill in (fill_quota, hand_over, copy_old_keys):
            fill(cluster)
        before = stored_data(cluster, old, state)
    snapshot = davit.folder / f"{name}.db"
    succeed(davit, "backup", snapshot, "-c", cluster.config)
    early_restore = cluster.command("restore", words=[snapshot])
    old.stop()
    stopped = time.strftime("%Y-%m-%dT%H:%M:%S.999999Z", time.gmtime())
    server = cluster.run(quotas.NO_SERVICE_ACCOUNTS, **options)
    assert old.process.args[0] != server.process.args[0]
    yield SimpleNamespace(cluster=cluster, server=server, before=before, snapshot=snapshot,
                          early_restore=early_restore,
                          after=stored_data(cluster, server, state), stopped=stopped)
    server.stop()


def test_every_file_and_stored_object_is_as_it_was(upgraded):
    assert all(upgraded.before.values())
    assert upgraded.after == upgraded.before


def test_nothing_stored_is_reported_as_unreadable(upgraded):
    hooks = upgraded.server.snapshot()["hooks"]
    assert hooks and [hook for hook in hooks if hook["warnings"] or not hook["ready"]] == []


def test_the_quota_is_enforced_from_its_usage_and_goes_on_counting(upgraded):
    cluster, pods = upgraded.cluster, "/api/v1/namespaces/web/pods"
    third = pod("c", quotas.container(cpu="100m"))
    status, reply, _ = cluster.request("POST", pods, third)
    assert status == 403 and "used: pods=2, limited: pods=2" in reply["message"]
    assert cluster.request("DELETE", f"{pods}/a")[0] == 200
    wait_for(lambda: cluster.request("POST", pods, third)[0] == 201, "the freed share")
    wait_for(lambda: quotas.used(cluster, "web") == {"pods": "2", "requests.cpu": "400m"},
             "the count")
    wait_for(lambda: ledger(cluster)["settled"] == quotas.used(cluster, "web"), "the ledger")
    wait_for(lambda: read(cluster, LEASE)["spec"]["renewTime"] > upgraded.stopped, "the Lease")


def test_quotas_own_registration_is_merged_into_the_one(upgraded):
    wait_for(lambda: upgraded.cluster.request("GET", quotas.OLD_REGISTRATION)[0] == 404, "its end")
    assert "pods" in quotas.limited(upgraded.cluster)


def test_the_handover_is_not_announced_again_and_the_next_one_is(upgraded):
    cluster, first = upgraded.cluster, (f"davit handed over {OAUTH}", 1)
    assert handover_events(cluster) == [first]
    cluster.kubectl("annotate", "apiservice", USER, f"{MANAGED}=true")
    wait_for(lambda: len(handover_events(cluster)) > 1, "the second handover")
    assert handover_events(cluster) == [first, (f"davit handed over {USER}", 1)]
    assert read(cluster, RECORD)["data"]["changes"] == "2"


def test_a_copied_apiservice_stays_and_a_deleted_one_stays_deleted(upgraded):
    cluster = upgraded.cluster
    assert [cluster.request("GET", f"{APISERVICES}/{name}")[0] for name in (KEPT, DELETED)] == [
        200, 404]
    # Only a record that is understood lets an old key be pruned.
    result = cluster.command("migrate-apiservices", words=["--prune", "--dry-run", "-o", "json"])
    assert {move["name"]: move["action"] for move in json.loads(result.stdout)} == {
        KEPT: "prune", DELETED: "prune"}


def test_the_front_doors_authority_still_authenticates_clients(upgraded):
    ann = certificates.issue(upgraded.cluster, "ann")
    status, reply, _ = upgraded.cluster.request("GET", "/api/v1/secrets", identity=ann)
    assert status == 403 and 'User "ann"' in reply["message"]
    assert "started haproxy" in upgraded.server.log


def test_a_snapshot_of_its_data_is_restored_but_not_under_it(upgraded, release, davit):
    assert "stop davit first" in upgraded.early_restore.stderr
    with davit.using(release):
        cluster = davit.init()
    assert cluster.command("restore", words=[upgraded.snapshot]).returncode == 0
    cluster.run(quotas.NO_SERVICE_ACCOUNTS)
    assert [cluster.request("POST", "/api/v1/namespaces/half/pods", pod(name))[0]
            for name in "ab"] == [201, 403]


def test_an_init_folder_passes_the_check_and_can_be_renewed(release, davit):
    with davit.using(release):
        cluster = davit.init()
    before = (cluster.pki / "server.crt").read_text()
    assert cluster.command("check", words=["--strict"]).returncode == 0
    succeed(davit, "init", cluster.folder, "--renew")
    assert (cluster.pki / "server.crt").read_text() != before
    assert cluster.command("check", words=["--strict"]).returncode == 0


def test_an_init_folder_is_told_how_to_take_workers(release, davit):
    with davit.using(release):
        cluster = davit.init()
    (cluster.pki / "service-accounts.key").chmod(0o640)
    refusal = davit("node", "add", "a", "--address", "192.0.2.1", "--dir", cluster.folder)
    assert refusal.returncode == 1 and "davit node prepare" in refusal.stderr
    settings = succeed(davit, "node", "prepare", "--dir", cluster.folder)
    assert settings.partition("\n")[2] in refusal.stderr
    assert (cluster.pki / "node-signer.key").stat().st_mode & 0o777 == 0o640
    client = x509.load_pem_x509_certificate((cluster.pki / "kubelet-client.crt").read_bytes())
    assert client.subject.rfc4514_string() == "CN=system:kube-apiserver"
    layer, words = davit.write(settings, "cluster/workers.yaml"), ["--controllers", "all"]
    assert cluster.command("check", layer, words=["--strict", *words]).returncode == 0
    assert "-certificatesigningrequest-approving" in cluster.command(
        "explain", layer, words=words).stdout
    files = {path: path.read_bytes() for path in cluster.pki.iterdir()}
    assert succeed(davit, "node", "prepare", "--dir", cluster.folder) == settings
    assert {path: path.read_bytes() for path in cluster.pki.iterdir()} == files


def test_a_running_test_cluster_and_a_pool_member_are_taken_over(release, davit, request):
    def remove_with_release():
        """If this test fails, the build under test may be unable to."""
        with davit.using(release):
            davit("down", "--all")

    request.addfinalizer(remove_with_release)
    davit.env["XDG_CACHE_HOME"] = str(davit.folder / "cache")
    with davit.using(release):
        started = up(davit, "web")
        succeed(davit, "pool", "1")
        listing, kubeconfig = listed(davit), succeed(davit, "kubeconfig", "web")
    kubectl(davit, "create", "configmap", "kept")

    assert sorted((one["use"], one["state"]) for one in listing) == [
        ("pool", "ready"), ("up", "ready")]
    assert [{key: now[key] for key in then} for then, now in zip(listing, listed(davit))] == listing
    assert yaml.safe_load(succeed(davit, "kubeconfig", "web")) == yaml.safe_load(kubeconfig)
    assert "davit: ready" in succeed(davit, "logs", "web")
    assert succeed(davit, "get", "configmap", "kept", "-o", "name") == "configmap/kept\n"
    again = up(davit, "web")
    assert (again["created"], again["server"]) == (False, started["server"])

    succeed(davit, "pool", "0")
    assert [one["name"] for one in listed(davit)] == ["web"]
    assert kubectl(davit, "config", "get-contexts", "-o", "name") == "davit-web\n"
    succeed(davit, "down", "web")
    assert kubectl(davit, "config", "get-contexts", "-o", "name") == ""
    assert_nothing_is_left(davit)
