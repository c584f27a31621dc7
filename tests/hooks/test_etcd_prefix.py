"""The etcd-prefix fixup, as a hook and by hand."""
import json
import subprocess

import pytest
from cryptography import x509

from harness import (BINARIES, DAVIT, apiserver, arguments, free_port, nested, quietly, script,
                     wait_for)
from storage import ENCRYPTED, as_json, as_protobuf, start_etcd

HOOK = "apiregistration.k8s.io-etcdprefix"
APISERVICES = "/apis/apiregistration.k8s.io/v1/apiservices"
OLD = "/kubernetes.io/apiservices/"
NEW = "/kubernetes.io/apiregistration.k8s.io/apiservices/"
RECORDS = "/kubernetes.io/davit/apiservices/"
EXTERNAL = {"etcdConfig": None}


@pytest.fixture
def etcd(cluster):
    return start_etcd(cluster)


def served(cluster):
    status, reply, _ = cluster.request("GET", APISERVICES)
    assert status == 200, reply
    return {item["metadata"]["name"] for item in reply["items"] if item["spec"].get("service")}


def migrate(cluster, *words, overlay=None):
    """Return each name's action."""
    result = cluster.command("migrate-apiservices", overlay or {}, words=["-o", "json", *words])
    assert result.returncode == 0, result.stderr
    return {move["name"]: move["action"] for move in json.loads(result.stdout)}


def test_old_apiservices_are_served_from_the_first_moment_and_stay_deleted(cluster, etcd):
    seed = {"v1.json.io": as_json("v1.json.io"), "v1.proto.io": as_protobuf("v1.proto.io"),
            "v1.secret.io": ENCRYPTED, "v1.junk.io": b"{junk"}
    for name, value in seed.items():
        etcd.put(OLD + name, value)
    one_down = nested("etcdClientInfo.urls", [f"https://127.0.0.1:{free_port()}", etcd.url])
    server = cluster.start(EXTERNAL, one_down, status=True)
    wait_for(quietly(lambda: cluster.request("GET", "/readyz")[0] == 200), "the apiserver")
    assert served(cluster) == {"v1.json.io", "v1.proto.io"}
    log = server.wait_ready().log
    assert log.index(f"copied {OLD}v1.proto.io") < log.index("started kube-apiserver")
    assert f"{OLD}v1.secret.io: not copied: the value is encrypted" in log
    assert f"{OLD}v1.junk.io: not copied: the value is neither" in log
    assert server.metric("davit_hook_bad_objects", HOOK) == 2

    assert cluster.request("DELETE", f"{APISERVICES}/v1.json.io")[0] == 200
    seed["v1.late.io"] = as_json("v1.late.io")
    etcd.put(OLD + "v1.late.io", seed["v1.late.io"])
    wait_for(lambda: "v1.late.io" in served(cluster), "the late key")
    assert server.log.count("v1.secret.io") == 1
    server.stop()

    cluster.run(EXTERNAL)
    assert served(cluster) == {"v1.proto.io", "v1.late.io"}
    assert etcd.read(OLD) == seed


def test_the_first_old_key_is_copied_after_the_start_from_an_etcd_with_no_gateway(cluster):
    url = start_etcd(cluster, "--enable-grpc-gateway=false").url
    server = cluster.run(EXTERNAL)
    assert "warning" not in "".join(server.own_lines)
    subprocess.run([BINARIES / "etcdctl", "--endpoints", url, "--cacert=etcd-ca.crt",
                    "--cert=etcd-client.crt", "--key=etcd-client.key", "put", OLD + "v1.late.io"],
                   input=as_json("v1.late.io"), cwd=cluster.pki, env=cluster.davit.env, check=True)
    wait_for(lambda: served(cluster) == {"v1.late.io"}, "the late key")


def test_killing_davit_part_way_ends_in_the_same_state(cluster, davit, etcd):
    seed = {f"v1.g{n:03}.io": as_json(f"v1.g{n:03}.io") for n in range(128)}
    etcd.call("kv/txn", success=[{"requestPut": {"key": (OLD + name).encode(), "value": value}}
                                 for name, value in seed.items()])
    command = [DAVIT, "run", *davit.layers([cluster.config, EXTERNAL])]
    with davit.adopt(subprocess.Popen(command, env=davit.env, stderr=subprocess.PIPE)) as first:
        next(line for line in first.stderr if b"copied" in line)
        first.kill()
    # A transaction that was on its way may still land, so read both at one revision.
    keys = etcd.read("/kubernetes.io/")
    copied, recorded = ({key.rpartition("/")[2] for key in keys if key.startswith(place)}
                        for place in ("apiregistration.k8s.io/", "davit/"))
    assert 0 < len(copied) < len(seed) and copied == recorded

    server = cluster.start(EXTERNAL).wait_for_log("started kube-apiserver")
    assert etcd.read(OLD) == seed and set(etcd.read(RECORDS)) == set(seed)
    server.wait_ready()
    assert served(cluster) == set(seed)


@pytest.mark.parametrize("prefix, root", [
    ("registry", "/registry"), ("/registry/", "/registry"), ("/", "")])
def test_a_dry_run_shows_the_moves_that_a_real_one_makes(cluster, etcd, prefix, root):
    value = as_protobuf("v1.a.io")
    etcd.put(f"{root}/apiservices/v1.a.io", value)
    etcd.put(f"{root}/apiservices-other/v1.b.io", as_json("v1.b.io"))
    overlay = nested("etcdStorageConfig.kubernetesStoragePrefix", prefix)
    revision = etcd.revision()
    shown = cluster.command("migrate-apiservices", overlay, words=["--dry-run"]).stdout
    assert shown.split() == ["copy", "v1.a.io"] and etcd.revision() == revision
    assert migrate(cluster, overlay=overlay) == {"v1.a.io": "copy"}
    assert etcd.read(f"{root}/apiregistration.k8s.io/apiservices/") == {"v1.a.io": value}
    assert migrate(cluster, overlay=overlay) == {} and etcd.revision() == revision + 1


def test_a_new_key_is_never_overwritten_nor_replaced_once_deleted(cluster, etcd):
    etcd.put(OLD + "v1.a.io", as_json("v1.a.io"))
    etcd.put(NEW + "v1.a.io", as_protobuf("v1.a.io"))
    assert migrate(cluster) == {"v1.a.io": "record"}
    assert etcd.read(NEW) == {"v1.a.io": as_protobuf("v1.a.io")}
    etcd.delete(NEW + "v1.a.io")
    assert migrate(cluster) == {} and etcd.read(NEW) == {}


def test_prune_deletes_only_old_keys_that_were_copied(cluster, etcd):
    for name in ("v1.copied.io", "v1.rewritten.io"):
        etcd.put(OLD + name, as_json(name))
    migrate(cluster)
    kept = {"v1.rewritten.io": as_protobuf("v1.rewritten.io"), "v1.secret.io": ENCRYPTED}
    for name, value in {**kept, "v1.fresh.io": as_json("v1.fresh.io")}.items():
        etcd.put(OLD + name, value)
    assert migrate(cluster, "--prune") == {"v1.copied.io": "prune", "v1.fresh.io": "move",
                                           "v1.rewritten.io": "skip", "v1.secret.io": "skip"}
    assert etcd.read(OLD) == kept
    assert set(etcd.read(NEW)) == {"v1.copied.io", "v1.fresh.io", "v1.rewritten.io"}


def test_reverse_brings_the_old_place_up_to_date(cluster, etcd):
    for name in ("v1.same.io", "v1.changed.io", "v1.deleted.io"):
        etcd.put(OLD + name, as_json(name))
    etcd.put(OLD + "v1.secret.io", ENCRYPTED)
    server = cluster.run(EXTERNAL)
    cluster.change("PATCH", f"{APISERVICES}/v1.changed.io", {"spec": {"versionPriority": 99}})
    cluster.change("DELETE", f"{APISERVICES}/v1.deleted.io")
    server.stop()

    new = etcd.read(NEW)
    moves = migrate(cluster, "--reverse")
    assert (moves["v1.changed.io"], moves["v1.deleted.io"]) == ("copy-back", "delete")
    assert moves["v1.apps"] == "copy-back", "what the real server wrote is found readable"
    assert etcd.read(OLD) == {**new, "v1.secret.io": ENCRYPTED} and etcd.read(NEW) == new
    assert migrate(cluster, "--reverse") == {}

    etcd.delete(NEW + "v1.apps")
    assert migrate(cluster) == {"v1.secret.io": "skip"}


def test_an_etcd_that_is_down_is_an_error_by_hand(cluster):
    result = cluster.command("migrate-apiservices")
    assert result.returncode == 1
    assert cluster.settings["etcdClientInfo"]["urls"][0] in result.stderr


def test_the_hook_uses_the_apiservers_prefix_and_its_user_in_an_etcd_that_has_users(cluster, etcd):
    subject = x509.load_pem_x509_certificate((cluster.pki / "etcd-client.crt").read_bytes()).subject
    etcd.put("/a/b/apiservices/v1.a.io", as_json("v1.a.io"))
    steps = [("role/add", {"name": "root"})]
    for user in ("root", subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)[0].value):
        steps += [("user/add", {"name": user, "password": "unused"}),
                  ("user/grant", {"user": user, "role": "root"})]
    for path, body in [*steps, ("enable", {})]:
        etcd.opener.open(f"{etcd.url}/v3/auth/{path}", json.dumps(body).encode(), 30).close()
    cluster.run(EXTERNAL, arguments(etcd_prefix="a//b/"))
    assert served(cluster) == {"v1.a.io"}


def test_an_etcd_whose_own_certificate_is_for_a_server_only_will_do(cluster):
    server_only = {"certFile": str(cluster.pki / "server.crt"),
                   "keyFile": str(cluster.pki / "server.key")}
    server = cluster.run(nested("etcdConfig.servingInfo", server_only),
                         nested("etcdClientInfo.ca", str(cluster.pki / "ca.crt")), status=True)
    assert f"[+]poststarthook/{HOOK} ok" in server.status("/readyz?verbose")[1]


def test_a_store_that_refuses_the_read_gets_a_warning_and_starts_with_a_waiver(cluster):
    """kine is not packaged, but an etcd can be told to refuse a transaction as large."""
    start_etcd(cluster, "--max-txn-ops=2")
    assert "add --without guarded-start" in cluster.start(EXTERNAL).failure()
    log = cluster.run(EXTERNAL, words=["--without", "guarded-start"]).log
    assert "cannot be copied" in log and "too many operations" in log


def test_openshifts_own_binary_needs_no_fixup(cluster, davit, etcd):
    real = apiserver("1.34")
    forked = script(davit.folder / "forked", '[ "$1" != --help ] || '
                    f'echo "      --openshift-config string   a config"\nexec {real} "$@"')
    etcd.put(OLD + "v1.a.io", as_json("v1.a.io"))
    cluster.start(EXTERNAL, words=["--apiserver", forked]).wait_for_log("started kube-apiserver")
    assert etcd.read(RECORDS) == {}
