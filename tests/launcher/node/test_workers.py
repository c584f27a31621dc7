"""`davit node`, with plain certificate requests in a kubelet's place. One server serves all."""
import http.client
import ipaddress
import itertools
import shutil
import ssl
import stat
from base64 import b64decode, b64encode
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID

from certificates import PEM
from cluster_commands import succeed
from harness import Cluster, nested, wait_for

REQUESTS = "/apis/certificates.k8s.io/v1/certificatesigningrequests"
CLIENT = "kubernetes.io/kube-apiserver-client-kubelet"
SERVING = "kubernetes.io/kubelet-serving"
FINISH = ["--rotate-authorities", "finish"]
NUMBERS = itertools.count(1)


@pytest.fixture(scope="module")
def running(module_davit):
    cluster = module_davit.init()
    cluster.server = cluster.run(
        nested("kubernetesMasterConfig.controllerArguments.leader-elect", ["false"]),
        words=["--controllers", "all"])
    return cluster


def node(cluster, *words):
    return cluster.davit("node", "--dir", cluster.folder, *words)


def add(cluster, name, *words):
    """Returns how to make a request with the node's token."""
    folder = cluster.davit.folder / f"files-{next(NUMBERS)}"
    result = node(cluster, "add", name, "--into", folder, *words)
    assert result.returncode == 0, result.stderr
    kubeconfig = yaml.safe_load((folder / "bootstrap.kubeconfig").read_text())
    token = kubeconfig["users"][0]["user"]["token"]
    assert token.partition(".")[2] not in result.stdout + result.stderr
    assert {stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()} == {0o600}
    return {"identity": None, "headers": {"Authorization": f"Bearer {token}"}}


def ask(cluster, asker, name, address=None, signer=None, group="system:nodes"):
    """Returns the request's path, and its key."""
    key = ec.generate_private_key(ec.SECP256R1())
    builder = x509.CertificateSigningRequestBuilder(x509.Name([
        x509.NameAttribute(NameOID.ORGANIZATION_NAME, group),
        x509.NameAttribute(NameOID.COMMON_NAME, f"system:node:{name}")]))
    if address:
        builder = builder.add_extension(x509.SubjectAlternativeName(
            [x509.DNSName(name), x509.IPAddress(ipaddress.ip_address(address))]), False)
    status, reply, _ = cluster.request("POST", REQUESTS, {
        "metadata": {"generateName": "csr-"}, "spec": {
            "request": b64encode(builder.sign(key, hashes.SHA256()).public_bytes(PEM)).decode(),
            "signerName": signer or (SERVING if address else CLIENT),
            "usages": ["digital signature", "server auth" if address else "client auth"]}}, **asker)
    assert status == 201, reply
    return f"{REQUESTS}/{reply['metadata']['name']}", key


def status_of(cluster, path):
    return cluster.request("GET", path)[1]["status"]


def obtain(cluster, *words):
    """Returns how to make a request with the certificate."""
    path, key = ask(cluster, *words)
    certificate = wait_for(lambda: status_of(cluster, path).get("certificate"), "a certificate")
    return {"identity": cluster.davit.write(b64decode(certificate) + key.private_bytes(
        PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))}


def denial(cluster, *words):
    path, _ = ask(cluster, *words)
    (condition,) = wait_for(lambda: status_of(cluster, path).get("conditions"), "a decision")
    assert condition["type"] == "Denied"
    return condition["message"]


def assert_waits(cluster, why, *words):
    path, _ = ask(cluster, *words)
    subject = f"CertificateSigningRequest {path.rpartition('/')[2]}"
    cluster.server.wait_for_log(f"{subject}: ")
    assert why in cluster.server.log.partition(f"{subject}: ")[2].splitlines()[0]
    assert status_of(cluster, path) == {}
    assert subject in str(cluster.server.snapshot())
    cluster.change("DELETE", path)
    wait_for(lambda: subject not in str(cluster.server.snapshot()), "the notice's end")


def test_a_node_gets_only_its_own_certificates_until_it_is_removed(running):
    token = add(running, "a", "--address", "192.0.2.1", "--address", "2001:DB8:0::1")
    add(running, "b", "--address", "192.0.2.2")
    # With this binding, the stock approver would give any token any name.
    role = "system:certificates.k8s.io:certificatesigningrequests:nodeclient"
    running.kubectl("create", "clusterrolebinding", "stray", "--group=system:bootstrappers",
                    f"--clusterrole={role}")
    assert "may not ask for the name system:node:b" in denial(running, token, "b")
    assert running.request("GET", "/api/v1/nodes", **token)[0] == 403

    own = obtain(running, token, "a")
    assert [running.request("POST", "/api/v1/nodes", {"metadata": {"name": name}}, **own)[0]
            for name in "ab"] == [201, 403]
    running.kubectl("-n", "kube-system", "delete", "secrets", "-l", "davit-node=a")
    renewed = obtain(running, own, "a")
    obtain(running, renewed, "a", "2001:db8::1")
    assert "192.0.2.2 is not an address of node a" in denial(running, renewed, "a", "192.0.2.2")
    running.server.wait_for_log("192.0.2.2 is not an address of node a")

    assert node(running, "remove", "a").returncode == 0
    assert running.request("GET", "/api/v1/nodes/a")[0] == 404
    left, _ = ask(running, renewed, "a")
    obtain(running, add(running, "b"), "b")
    assert status_of(running, left) == {}
    obtain(running, add(running, "a", "--address", "192.0.2.9"), "a")
    assert_waits(running, "latest token", renewed, "a", "192.0.2.9")
    assert [node(running, "remove", name).returncode for name in "ab"] == [0, 0]
    assert "davit-node" not in running.kubectl("-n", "kube-system", "get", "secrets,configmaps",
                                               "--show-labels").stdout


def test_a_token_ends_with_its_life_or_with_the_next_one(running):
    replaced = add(running, "g", "--address", "192.0.2.7")
    brief = add(running, "g", "--token-life", "1s")
    for token in (replaced, brief):
        wait_for(lambda: running.request("GET", REQUESTS, **token)[0] == 401, "the token's end")
    assert node(running, "remove", "g").returncode == 0


def test_replicas_add_nodes_at_the_same_time(running):
    def add_from_a_copy(number):
        copy = shutil.copytree(running.folder, running.davit.folder / f"copy-{number}",
                               ignore=shutil.ignore_patterns("etcd", "etcd-backups"))
        return running.davit("node", "add", f"r{number}", "--address", f"198.51.100.{number}",
                             "--dir", copy)

    with ThreadPoolExecutor(3) as pool:
        for result in pool.map(add_from_a_copy, (1, 2, 3)):
            assert result.returncode == 0, result.stderr
    assert [node(running, "remove", f"r{number}").returncode for number in (1, 2, 3)] == [0] * 3


def test_the_signer_makes_no_administrator_and_opens_no_etcd(running):
    other, _ = ask(running, {}, "c", None, "kubernetes.io/kube-apiserver-client", "admins")
    master, _ = ask(running, {}, "c", None, CLIENT, "system:masters")
    for path in (other, master):
        running.kubectl("certificate", "approve", path.rpartition("/")[2])
    wait_for(lambda: status_of(running, master)["conditions"][-1]["type"] == "Failed", "a refusal")
    own = obtain(running, add(running, "c", "--address", "192.0.2.3"), "c")
    assert not any("certificate" in status_of(running, path) for path in (other, master))

    tls = ssl.create_default_context(cafile=running.pki / "etcd-ca.crt")
    tls.load_cert_chain(own["identity"])
    port = int(running.settings["etcdClientInfo"]["urls"][0].rpartition(":")[2])
    etcd = http.client.HTTPSConnection("127.0.0.1", port, context=tls, timeout=30)
    with pytest.raises((ssl.SSLError, ConnectionError)) as refusal:
        etcd.request("GET", "/version")
        etcd.getresponse()
    assert not isinstance(refusal.value, (ssl.SSLCertVerificationError, ConnectionRefusedError))
    published = "/api/v1/namespaces/default/configmaps/kube-root-ca.crt"
    assert wait_for(lambda: running.request("GET", published)[1].get("data"), "pods' trust") == {
        "ca.crt": (running.pki / "ca.crt").read_text()}
    assert node(running, "remove", "c").returncode == 0


def test_the_kubelet_client_reaches_kubelets_and_little_else(running):
    identity = running.davit.write("".join(
        (running.pki / f"kubelet-client.{part}").read_text() for part in ("crt", "key")))
    assert [running.request("GET", path, identity=identity)[0]
            for path in ("/api/v1/nodes/absent/proxy/", "/api/v1/secrets")] == [404, 403]


def test_a_refused_addition_leaves_nothing(running):
    add(running, "d", "--address", "192.0.2.4")
    running.davit.write("mine", "taken/ca.crt")
    for words, message in [
            (["add", "e", "--address", "192.0.2.4"], "belongs to node d"),
            (["add", "e"], "give its address"), (["remove", "e"], "there is no node e"),
            (["add", "e", "--address", "192.0.2.5", "--into", "taken"], "taken exists")]:
        result = node(running, *words)
        assert result.returncode == 1 and message in result.stderr
    assert not (running.davit.folder / "e").exists()
    assert (running.davit.folder / "taken/ca.crt").read_text() == "mine"
    assert node(running, "remove", "d").returncode == 0


def test_a_rotation_is_not_finished_before_it_has_carried_each_node(running):
    def finish():
        return running.davit("init", running.folder, *FINISH)

    def reload():
        running.admin = Cluster(running.davit, running.folder).admin
        assert running.server.reload()["result"] == "applied"

    old = obtain(running, add(running, "f", "--address", "192.0.2.6"), "f")
    running.create("/api/v1/nodes", {"metadata": {"name": "by-hand"}})
    succeed(running.davit, "init", running.folder, "--rotate-authorities", "begin")
    early = node(running, "add", "f")
    assert early.returncode == 1 and "reload davit" in early.stderr
    reload()
    assert_waits(running, "has been replaced", old, "f")
    trusted = (running.pki / "client-ca.crt").read_text()
    refusal = finish()
    assert refusal.returncode == 1 and (running.pki / "client-ca.crt").read_text() == trusted
    assert "node f would be cut off: it trusts only the old" in refusal.stderr
    assert "node by-hand may be cut off" in refusal.stderr

    assert node(running, "remove", "by-hand").returncode == 0
    token = add(running, "f")
    assert "node f would be cut off: its kubelet has not started" in finish().stderr
    new = obtain(running, token, "f")
    obtain(running, new, "f", "192.0.2.6")
    wait_for(lambda: finish().returncode == 0, "the node's record")
    reload()
    assert [running.request("GET", "/api", **each)[0] for each in (old, new)] == [401, 200]
    obtain(running, new, "f", "192.0.2.6")
    assert node(running, "remove", "f").returncode == 0


def test_no_node_is_added_once_nothing_would_approve_it(running):
    config = running.config.read_text()
    running.config.write_text(config.replace('token-auth: ["true"]', 'token-auth: ["false"]'))
    assert running.server.reload()["result"] == "applied"
    result = node(running, "add", "h", "--address", "192.0.2.8")
    assert result.returncode == 1 and "nothing in this cluster would approve" in result.stderr
    stored = running.kubectl("-n", "kube-system", "get", "secrets,configmaps").stdout
    assert not any(name in stored for name in ("bootstrap-token", "davit-node-"))


def test_with_no_server_a_rotation_is_finished_only_on_demand(cluster, davit):
    succeed(davit, "init", "cluster", "--rotate-authorities", "begin")
    result = davit("init", "cluster", *FINISH)
    assert result.returncode == 1 and "--ignore-nodes" in result.stderr
    succeed(davit, "init", "cluster", *FINISH, "--ignore-nodes")
    assert (cluster.pki / "client-ca.crt").read_text() == "".join(
        (cluster.pki / name).read_text() for name in ("node-signer.crt", "ca.crt"))


@pytest.mark.parametrize("words, message", [
    (["join", "a"], "the actions are"), (["add"], "needs the node's name"),
    (["add", "../a"], "a DNS name"), (["add", "A"], "lower case"), (["add", "a" * 64], "63"),
    (["add", "a", "--address", "a.example.com"], "give the IP address"),
    (["add", "a", "--address", "127.0.0.1"], "other machines"),
    (["add", "a", "--address", "224.0.0.1"], "other machines"),
    (["add", "a", "--address", "fe80::1"], "other machines"),
    (["add", "a", "--address", "192.0.2.1,192.0.2.2"], "at most one IPv4"),
    (["remove", "a", "--address", "192.0.2.1"], "go with `node add`"),
    (["add", "a", "--token-life", "0"], "from 1s to 24h"),
    (["add", "a", "--token-life", "25h"], "like 90s or 2m (see"),
    (["prepare", "a"], "takes no name")])
def test_wrong_usage_is_named(davit, words, message):
    result = davit("node", "--dir", "absent", *words)
    assert result.returncode == 2 and message in result.stderr
