"""Two davits on one etcd, each in a network namespace of its own."""
import json

from apiservices import MANAGED, OAUTH, OPERATOR_CRD, USER
from harness import crd, nested, wait_for
from namespaces import two_hosts
from storage import apiservice, as_json, encode


def test_two_replicas_settle_and_then_write_nothing_more(cluster, davit):
    hub, hosts = two_hosts(davit)

    def gateway(path, **fields):
        return hub.run("curl", "-fsS", "--retry", 30, "--retry-connrefused", "-d",
                       encode(fields), f"http://127.0.0.1:2379/v3/kv/{path}")

    old = [f"v1.old{n}.io" for n in range(20)]
    for name in old:
        gateway("put", key=f"/kubernetes.io/apiservices/{name}".encode(), value=as_json(name))
    claimed = apiservice(OAUTH)
    claimed["metadata"]["annotations"] = {MANAGED: "true"}
    manifests = davit.write([OPERATOR_CRD, crd("widgets.example.com", "Widget"), {
        "apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "w"}}])
    words = ["--manifests", manifests, "--status-address", "127.0.0.1:8080",
             "--apiservices", davit.write([claimed, apiservice(USER)])]
    servers = [cluster.start(
        {"etcdConfig": None, "auditConfig": {"enabled": True}, "etcdClientInfo": None},
        nested("etcdClientInfo.urls", [f"http://10.0.{number}.1:2379"]),
        prefix=host.enter, words=words) for number, host in enumerate(hosts, 1)]
    for server in servers:
        server.wait_ready()

    def kubectl(*words, **options):
        return hosts[0].run("kubectl", "--kubeconfig", cluster.kubeconfig, *words, **options)

    def events():
        return json.loads(kubectl("get", "--raw", "/api/v1/namespaces/kube-system/events"
                                  "?fieldSelector=source=davit"))["items"]

    def pass_time():
        """Wait until each replica has polled etcd twice more."""
        def polls():
            return [int(host.run("curl", "-fsS", "http://127.0.0.1:8080/metrics").partition(
                'davit_hook_runs_total{hook="apiregistration.k8s.io-etcdprefix"} ')[2].split()[0])
                for host in hosts]

        before = polls()
        wait_for(lambda: all(now >= then + 2 for now, then in zip(polls(), before)), "two polls")

    def writes():
        entries = [json.loads(line) for server in servers
                   for line in server.output_file.read_text().split("\n")[:-1]]
        by_api = [entry["requestURI"] for entry in entries
                  if entry["user"].get("username") == "system:davit"
                  and entry["verb"] not in ("get", "list", "watch")
                  and "/leases/davit-guards" not in entry["requestURI"]]
        records = gateway("range", key=b"/kubernetes.io/davit/", range_end=b"/kubernetes.io/davit0")
        return by_api, json.loads(records)["kvs"]

    kubectl("create", "--raw", "/apis/operator.openshift.io/v1/authentications", "-f", "-",
            input=json.dumps({"apiVersion": "operator.openshift.io/v1", "kind": "Authentication",
                              "metadata": {"name": "cluster"},
                              "status": {"managingOAuthAPIServer": True}}))
    wait_for(events, "the handover")
    pass_time()
    settled = writes()
    pass_time()
    assert writes() == settled and settled[0]
    assert [record["version"] for record in settled[1]] == ["1"] * len(old), "each copied once"
    assert [event["message"] for event in events()] == [f"davit handed over {OAUTH}"]
    for server in servers:
        server.stop()
