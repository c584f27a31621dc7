"""The front door changes nothing about who a client is, or about TLS."""
import contextlib
import json
import socket
import ssl
import subprocess

import pytest
import yaml
from cryptography.hazmat.primitives.asymmetric import rsa

import certificates
from harness import BINARIES, arguments, nested, wait_for

REVIEW = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
FORGED = {"x-ReMoTe-UsEr": "mallory", "X-REMOTE-GROUP": "system:masters", "X-Own-User": "mallory",
          "x-remote-extra-scopes": "all"}


@pytest.fixture(scope="module")
def pair(module_davit):
    """Two clusters on the same keys: one with the door, and one without."""
    davit = module_davit
    behind, direct = davit.init("behind"), davit.init("direct")
    subprocess.run(["cp", "-r", behind.pki, direct.folder], check=True)
    direct.admin = behind.admin
    named = [{"certFile": pem, "keyFile": pem, "names": names} for pem, names in [
        (str(certificates.issue(behind, "wild", hosts=["x"])), ["*.apps.example.com", "localhost"]),
        (str(certificates.issue(behind, "own", hosts=["own.example.com"])), []),
        (str(certificates.issue(behind, "exact", hosts=["x"],
                                key=rsa.generate_private_key(65537, 2048))),
         ["exact.apps.example.com"])]]
    overlay = davit.write({
        "servingInfo": {"namedCertificates": named, "minTLSVersion": "VersionTLS12",
                        "cipherSuites": ["TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256",
                                         "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305"]},
        **nested("authConfig.requestHeader.usernameHeaders", ["X-Own-User", "X-Remote-User"]),
        **arguments(token_auth_file=str(davit.write('secret,tom,1,"a,b"\n')))})
    everyone = davit.write({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRoleBinding",
        "metadata": {"name": "whoami"}, "subjects": [{"kind": "User", "name": "system:anonymous"}],
        "roleRef": {"kind": "ClusterRole", "name": "system:basic-user"}})
    servers = [cluster.start(overlay, words=["--manifests", everyone, *words])
               for cluster, words in [(behind, ["--front-door"]), (direct, [])]]
    for server in servers:
        server.wait_ready()
    return behind, direct


def who(cluster, identity, headers=None):
    status, reply, _ = cluster.request("POST", REVIEWS, REVIEW, identity, headers)
    if status != 201:
        return status
    user = reply["status"]["userInfo"]
    return user["username"], user["groups"], user.get("extra", {}).get("scopes")


def proxy_certificate(cluster, name):
    return certificates.issue(cluster, name, groups=["system:masters"], authority="proxy-ca")


def test_kubectl_auth_whoami_is_the_same(pair):
    def whoami(cluster, user):
        kubeconfig = yaml.safe_load(pair[0].kubeconfig.read_text())
        kubeconfig["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{cluster.port}"
        kubeconfig["users"][0]["user"] = user
        found = json.loads(subprocess.run(
            [BINARIES / "kubectl", "--kubeconfig", cluster.davit.write(kubeconfig), "auth",
             "whoami", "-o", "json"], env=cluster.davit.env, check=True,
            capture_output=True).stdout)["status"]["userInfo"]
        return found["username"], found["groups"]

    groups = ["dev", "a, b", "équipe %[src]"]
    pem = str(certificates.issue(pair[0], "ann", groups=groups))
    for user, expected in [
        ({"client-certificate": pem, "client-key": pem},
         ("ann", [*groups, "system:authenticated"])),
        ({"token": "secret"}, ("tom", ["a", "b", "system:authenticated"])),
        ({"username": "none", "password": "none"},
         ("system:anonymous", ["system:unauthenticated"])),
    ]:
        assert [whoami(cluster, user) for cluster in pair] == [expected] * 2


@pytest.mark.parametrize("headers", [{}, FORGED, {"Authorization": "Bearer secret", **FORGED}])
def test_every_kind_of_client_is_who_it_is_without_the_door(pair, headers):
    behind, direct = pair
    stranger = behind.davit.init(f"stranger{len(headers)}")
    identities = {
        "none": None,
        "good": certificates.issue(behind, "ann", groups=["dev"]),
        "expired": certificates.issue(behind, "old", groups=["system:masters"], days=(-9, -1)),
        "foreign": certificates.issue(stranger, "ann", groups=["system:masters"]),
        "proxy": proxy_certificate(behind, "aggregator"),
        "unlisted proxy": proxy_certificate(behind, "unlisted"),
        "named like a proxy": certificates.issue(behind, "aggregator"),
    }
    found = {name: who(behind, pem, headers) for name, pem in identities.items()}
    assert found == {name: who(direct, pem, headers) for name, pem in identities.items()}
    assert found["good"][:2] == ("ann", ["dev", "system:authenticated"])
    assert [name for name in found if "mallory" in str(found[name])] == ["proxy"][:len(headers)]


@pytest.mark.parametrize("groups", [["system:masters "], ["a\r\nX-Remote-Group: system:masters"],
                                    [f"g{number}" for number in range(33)]])
def test_a_name_that_a_header_would_change_gains_nothing(pair, groups):
    assert who(pair[0], certificates.issue(pair[0], "odd", groups=groups)) == 401


def test_a_certificate_expires_even_on_an_open_connection(pair):
    def status():
        connection.request("GET", "/api")
        response = connection.getresponse()
        response.read()
        return response.status

    connection = pair[0].connect(certificates.issue(pair[0], "brief", days=(-1, 8 / 86400)))
    assert status() == 200
    first = connection.sock
    wait_for(lambda: status() == 401, "the end")
    assert connection.sock is first


def handshake(cluster, name=None, version=ssl.TLSVersion.TLSv1_3, ciphers="ALL", lowest=None):
    """Return the certificate's common name, or None."""
    tls = ssl.create_default_context(cafile=cluster.pki / "ca.crt")
    tls.check_hostname = False
    tls.set_ciphers(f"{ciphers}:@SECLEVEL=0")
    tls.minimum_version, tls.maximum_version = lowest or version, version
    with contextlib.suppress(ssl.SSLError), socket.create_connection(
            ("127.0.0.1", cluster.port)) as raw, tls.wrap_socket(raw, server_hostname=name) as done:
        return done.getpeercert()["subject"][-1][0][1]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_names_versions_and_ciphers_are_the_same(pair):
    old = ssl.TLSVersion.TLSv1_2
    for options, expected in [
        ({}, "kube-apiserver"), ({"name": "other.example.com"}, "kube-apiserver"),
        ({"name": "a.apps.example.com"}, "wild"), ({"name": "localhost"}, "wild"),
        ({"name": "a.b.apps.example.com"}, "kube-apiserver"), ({"name": "own.example.com"}, "own"),
        ({"name": "exact.apps.example.com", "lowest": old}, "exact"),
        ({"version": ssl.TLSVersion.TLSv1_1}, None),
        ({"version": old, "ciphers": "ECDHE-ECDSA-CHACHA20-POLY1305"}, "kube-apiserver"),
        ({"version": old, "ciphers": "ECDHE-ECDSA-AES256-GCM-SHA384"}, None),
    ]:
        assert [handshake(cluster, **options) for cluster in pair] == [expected] * 2, options


def test_no_identity_header_is_trusted_through_the_door_or_an_old_connection(cluster, davit):
    def groups_on_old_connection():
        connection.request("POST", REVIEWS, json.dumps(REVIEW),
                           {"Content-Type": "application/json", "X-Team": "system:masters"})
        response = connection.getresponse()
        reply = json.load(response)
        return reply["status"]["userInfo"]["groups"] if response.status == 201 else response.status

    field = "authConfig.requestHeader.groupHeaders"
    overlay = davit.write(nested(field, []))
    server = cluster.run(overlay, nested("servingInfo.minTLSVersion", "VersionTLS10"),
                         words=["--front-door"])
    assert "nothing older than TLS 1.2" in server.log
    assert who(cluster, proxy_certificate(cluster, "aggregator"), FORGED)[:2] == (
        "mallory", ["system:authenticated"])
    connection = cluster.connect(certificates.issue(cluster, "ann", groups=["dev"]))
    assert groups_on_old_connection() == ["dev", "system:authenticated"]
    davit.write(nested(field, ["X-Team"]), overlay.name)
    assert server.reload()["result"] == "applied"
    assert [groups_on_old_connection() for _ in "12"] == [429, ["dev", "system:authenticated"]]
