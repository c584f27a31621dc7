"""What `check` finds before anything starts."""
import os

import pytest
import yaml

import certificates
from harness import FORCED_ON, KUBE, MASTER, apiserver, arguments, nested, plugins


def serving(path):
    return {"servingInfo": {"certFile": str(path), "keyFile": str(path)}}


@pytest.mark.smoke
def test_a_new_cluster_passes_strictly(cluster):
    result = cluster.command("check", words=["--strict"])
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.startswith("ok for kube-apiserver v1.34")


@pytest.mark.smoke
def test_every_problem_is_reported_at_once_with_its_line(cluster):
    (cluster.pki / "proxy-ca.crt").unlink()
    (cluster.pki / "server.key").write_text((cluster.pki / "ca.key").read_text())
    (cluster.pki / "etcd-client.crt").write_text("junk")
    result = cluster.command("check", arguments(etcd_server="x"))
    assert result.returncode == 1
    lines = cluster.config.read_text().splitlines()
    for text, field, cause in [
        ("pki/proxy-ca.crt", "authConfig.requestHeader.clientCA", "No such file"),
        ("pki/server.key", "servingInfo.keyFile", "does not match"),
        ("pki/etcd-client.crt", "etcdClientInfo.certFile", "holds no certificate"),
    ]:
        (number,) = [n + 1 for n, line in enumerate(lines) if text in line]
        (message,) = [line for line in result.stderr.splitlines() if f":{number}: {field}:" in line]
        assert cause in message
    assert result.stderr.splitlines()[-1].startswith("davit: error: 4 problems: ")


@pytest.mark.parametrize("days, status, words", [
    ((-10, -1), 1, "expired on"),
    ((1, 10), 1, "is not valid before"),
    ((-360, 5), 0, "renew it soon"),
])
def test_a_certificates_dates_are_judged(cluster, days, status, words):
    overlay = serving(certificates.issue(cluster, "dated", days=days))
    result = cluster.command("check", overlay)
    assert result.returncode == status and words in result.stderr
    assert cluster.command("check", overlay, words=["--strict"]).returncode == 1


def test_an_expired_authority_beside_a_good_one_is_normal(cluster):
    expired = certificates.issue(cluster, "old", days=(-10, -1))
    bundle = cluster.davit.write(expired.read_text() + (cluster.pki / "ca.crt").read_text())
    assert cluster.command("check", nested("servingInfo.clientCA", str(bundle))).returncode == 0
    assert cluster.command("check", nested("servingInfo.clientCA", str(expired))).returncode == 1


def test_a_file_that_this_user_cannot_read_is_found(cluster):
    (cluster.pki / "server.key").chmod(0)
    # Root reads anything, unless it gives up the capabilities that let it.
    prefix = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)
    assert "server.key: Permission denied" in cluster.start(prefix=prefix).failure()


@pytest.mark.parametrize("overlay, words", [
    (nested("servingInfo.keyFile", None), "without its key"),
    (nested("servingInfo.namedCertificates", [{"certFile": "/absent", "keyFile": "/absent"}]),
     "namedCertificates[0]: read /absent"),
    (nested("etcdConfig.storageDirectory", "/dev/null/etcd"), "storageDirectory: write /dev/null"),
    ({"auditConfig": {"enabled": True, "auditFilePath": "/dev/null/a"}}, "auditFilePath: write"),
    ({"etcdConfig": nested("peerServingInfo.bindAddress", "0.0.0.0:9"),
      "servingInfo": {"bindAddress": "127.0.0.1:9"}}, "also that of kube-apiserver"),
    ({"etcdClientInfo": {"certFile": None, "keyFile": None}}, "ask for a client certificate"),
    (arguments(authorization_mode="RBAC,Webhook"), "needs the argument authorization-webhook"),
    (arguments(token_auth_file="/absent"), "token-auth-file: read /absent"),
    (arguments(audit_policy_file="/"), "Is a directory"),
    (arguments(encryption_provider_config="/absent"), "encryption-provider-config: read /absent"),
    (nested("etcdConfig.peerServingInfo.clientCA", "/absent"), "peerServingInfo.clientCA: read"),
    (nested("etcdClientInfo.urls", ["https://127.0.0.1:9"]), "no URL has port"),
    (nested("masterClients.openshiftLoopbackKubeConfig", "/absent"), "makes its own credential"),
])
def test_a_bad_reference_is_found(cluster, overlay, words):
    result = cluster.command("check", overlay)
    assert result.returncode == 1 and words in result.stderr


def test_a_pkcs8_key_cannot_verify_tokens(cluster):
    key = certificates.issue(cluster, "tokens")
    key.write_text(key.read_text().partition("-----END CERTIFICATE-----\n")[2])
    result = cluster.command("check", nested("serviceAccountConfig.publicKeyFiles", [str(key)]))
    assert result.returncode == 1 and "openssl pkey -pubout" in result.stderr


@pytest.mark.parametrize("user, words", [
    ({"exec": {"command": "x"}}, "no client certificate and no token"),
    ({"client-certificate-data": "!!"}, "not base64"),
    ({"client-certificate-data": "YQ=="}, "go together"),
    ({"token": "a\nhunter2"}, "line break"),
])
def test_a_loopback_kubeconfig_must_hold_a_credential(cluster, user, words):
    kubeconfig = yaml.safe_load(cluster.kubeconfig.read_text())
    kubeconfig["users"][0]["user"] = user
    path = str(cluster.davit.write(kubeconfig))
    result = cluster.command("check", nested("masterClients.openshiftLoopbackKubeConfig", path))
    assert result.returncode == 1 and words in result.stderr and "hunter2" not in result.stderr


@pytest.mark.parametrize("kind, fields", [
    (MASTER, ["etcdClientInfo.urls", "serviceAccountConfig.privateKeyFile"]),
    (KUBE, ["storageConfig.urls", "apiServerArguments.service-account-signing-key-file"]),
])
def test_what_the_server_cannot_do_without_is_asked_for_in_the_configs_own_words(
        davit, kind, fields):
    result = davit("check", "-c", davit.write(kind))
    assert result.returncode == 1
    for field in fields:
        assert f"{field}: not set" in result.stderr


def test_a_missing_etcd_binary_is_found(cluster):
    result = cluster.command("check", words=["--etcd", "/absent"])
    assert result.returncode == 1 and "--etcd: /absent: No such file" in result.stderr


@pytest.mark.parametrize("words, env, status", [
    ([], {}, 1),
    (["--without", "Scope"], {}, 1),
    (["--without", "scope,policy.openshift.io/PodSecurityPolicy"], {}, 0),
    (["--without", "Scope", "--without", "PodSecurityPolicy", "--strict"], {}, 0),
    (["--without", "all"], {}, 0),
    ([], {"DAVIT_WITHOUT": "all"}, 0),
    (["--without", "Scope"], {"DAVIT_WITHOUT": "all"}, 1),
])
def test_each_lost_restriction_must_be_accepted(cluster, words, env, status):
    words = [*words, "--apiserver", apiserver("1.29")]
    result = cluster.command("check", plugins({"PodSecurityPolicy": FORCED_ON}),
                             arguments(authorization_mode="Scope,RBAC"), words=words, env=env)
    assert result.returncode == status
    assert result.stderr.endswith("--without PodSecurityPolicy,Scope\n") == bool(status)
