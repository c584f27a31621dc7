"""An embedded etcd that the config leaves open, and a server that lets everyone do anything."""
import http.client
import os
import ssl
import subprocess

import pytest

from harness import BINARIES, arguments, nested

SIDES = ("servingInfo", "peerServingInfo")
TLS = ("certFile", "keyFile", "clientCA")


def without(*fields):
    return {"etcdConfig": {side: dict.fromkeys(fields) for side in SIDES}}


def plain(cluster):
    url = cluster.settings["etcdClientInfo"]["urls"][0].replace("https", "http")
    return {**without(*TLS), "etcdClientInfo": {"urls": [url], **dict.fromkeys(["ca", *TLS[:2]])}}


def answers_a_stranger(cluster, side):
    """Whether the port answers in HTTP, with or without TLS, to a client with no certificate."""
    address = cluster.settings["etcdConfig"][side]["bindAddress"]
    tls = ssl.create_default_context(cafile=cluster.pki / "etcd-ca.crt")
    for certificate in cluster.folder.glob("etcd/davit-tls/etcd.crt"):
        tls.load_verify_locations(certificate)
    for connection in (http.client.HTTPConnection(address, timeout=10),
                       http.client.HTTPSConnection(address, context=tls, timeout=10)):
        try:
            connection.request("GET", "/version")
            if b"etcdserver" in connection.getresponse().read():
                return True
        except (OSError, http.client.HTTPException):
            pass
        finally:
            connection.close()
    return False


@pytest.mark.parametrize("form", [plain, lambda cluster: without("clientCA")],
                         ids=["no certificates", "no clientCA"])
def test_davit_protects_an_open_etcd_and_its_commands_still_reach_it(cluster, davit, form):
    overlay = davit.write(form(cluster))
    assert cluster.command("check", overlay, words=["--strict"]).returncode == 0
    assert not (cluster.folder / "etcd").exists()
    server = cluster.run(overlay, words=["--without", "all"])
    cluster.kubectl("create", "secret", "generic", "kept")
    assert not any(answers_a_stranger(cluster, side) for side in SIDES)
    assert server.reload()["result"] == "unchanged"

    own = cluster.folder / "etcd/davit-tls"
    assert all(path.stat().st_mode & 0o077 == 0 for path in (own, *own.iterdir()))
    keys = subprocess.check_output(
        [BINARIES / "etcdctl", "--endpoints", cluster.settings["etcdClientInfo"]["urls"][0],
         "--cacert=etcd.crt", "--cert=etcd.crt", "--key=etcd.key", "get", "--keys-only", "--prefix",
         "/kubernetes.io/secrets"], cwd=own, env={"PATH": os.defpath}, text=True)
    assert "default/kept" in keys
    assert davit("backup", "asked.db", env=server.env).returncode == 0
    assert cluster.command("backup", overlay, words=["saved.db"]).returncode == 0
    assert cluster.command("migrate-apiservices", overlay, words=["--dry-run"]).returncode == 0
    server.stop()
    assert cluster.command("restore", overlay, words=["saved.db"]).returncode == 0
    cluster.run(overlay)
    cluster.kubectl("get", "secret", "kept")


@pytest.mark.parametrize("side", SIDES)
def test_an_open_port_on_the_network_is_refused_until_it_is_waived(cluster, side):
    bind = cluster.settings["etcdConfig"][side]["bindAddress"].replace("127.0.0.1", "0.0.0.0")
    overlays = plain(cluster), nested(f"etcdConfig.{side}.bindAddress", bind)
    assert cluster.command("check", overlays[1], words=["--strict"]).returncode == 0
    result = cluster.command("check", *overlays)
    assert result.returncode == 1 and "--without etcd-authentication" in result.stderr
    assert f"clientCA in etcdConfig.{side}" in result.stderr
    waiver = ["--without", "etcd-authentication"]
    assert cluster.command("check", *overlays, words=["--strict", *waiver]).returncode == 0


def test_the_server_is_never_taken_away_from_another_etcd(cluster, davit):
    url = plain(cluster)["etcdClientInfo"]["urls"][0].replace("127.0.0.1", "etcd.invalid")
    plan = davit.plan(cluster.config, plain(cluster), nested("etcdClientInfo.urls", [url]))
    assert plan["etcd-servers"] == [url]
    assert "no other etcd" in plan.only("unenforced")["message"]
    result = cluster.command("check", nested("etcdClientInfo.urls", ["https://127.0.0.1:1"]))
    assert result.returncode == 1 and "an etcd that is not the cluster's" in result.stderr


@pytest.mark.parametrize("door", [[], ["--front-door"]], ids=["direct", "front door"])
def test_always_allow_on_the_network_is_refused_until_it_is_waived(cluster, davit, door):
    file = davit.write({"apiVersion": "apiserver.config.k8s.io/v1",
                        "kind": "AuthorizationConfiguration",
                        "authorizers": [{"type": "AlwaysAllow", "name": "all"}]})
    network = nested("servingInfo.bindAddress", f"0.0.0.0:{cluster.port}")
    for allowing in (arguments(authorization_mode="RBAC,AlwaysAllow"),
                     arguments(authorization_config=str(file))):
        assert cluster.command("check", allowing, words=door).returncode == 0
        result = cluster.command("check", allowing, network, words=door)
        assert result.returncode == 1 and "--without authorization" in result.stderr
        assert cluster.command("check", allowing, network,
                               words=[*door, "--without", "authorization"]).returncode == 0
