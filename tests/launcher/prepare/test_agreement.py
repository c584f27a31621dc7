"""Settings that must agree with each other, and certificates whose time is up."""
import shutil
from base64 import b64decode

import pytest
import yaml
from cryptography import x509

import certificates
from harness import nested


def named(path, name):
    return nested("servingInfo.namedCertificates",
                  [{"certFile": str(path), "keyFile": str(path), "names": [name]}])


@pytest.mark.parametrize("field, file, words", [
    ("authConfig.requestHeader.clientCA", "ca.crt", ["proxy-client.crt is from no", "pki/ca.crt"]),
    ("authConfig.requestHeader.clientCommonNames", "x", ['common name "aggregator"']),
])
def test_a_proxy_client_that_disagrees_is_a_warning_that_names_both(cluster, field, file, words):
    result = cluster.command("check", nested(field, str(cluster.pki / file)))
    assert result.returncode == 0 and "with 1 warning" in result.stdout
    assert all(each in result.stderr for each in words)


@pytest.mark.parametrize("field, file, words", [
    ("serviceAccountConfig.publicKeyFiles", "server.crt",
     ["service-accounts.key matches no key in", "pki/server.crt"]),
    ("etcdClientInfo.ca", "ca.crt", ["etcd-server.crt is from no authority"]),
    ("etcdConfig.servingInfo.clientCA", "ca.crt", ["etcd-client.crt is from no authority"]),
])
def test_a_pair_without_which_nothing_works_must_agree(cluster, field, file, words):
    for command in ("check", "run"):
        result = cluster.command(command, nested(field, str(cluster.pki / file)))
        assert result.returncode == 1 and all(each in result.stderr for each in words)
    assert not (cluster.folder / "etcd").exists()


@pytest.mark.parametrize("name", ["server", "etcd-server", "etcd-client"])
def test_a_start_is_refused_with_an_expired_certificate_that_every_request_needs(cluster, name):
    certificates.redate(cluster, cluster.pki / f"{name}.crt", days=(-9, -1))
    result = cluster.command("run")
    assert result.returncode == 1 and f"{name}.crt expired on" in result.stderr
    assert not (cluster.folder / "etcd").exists()


def test_a_signing_key_may_be_anywhere_among_the_public_ones(cluster, davit):
    bundle = davit.write("".join((cluster.pki / name).read_text()
                                 for name in ("ca.crt", "service-accounts.pub")))
    keys = nested("serviceAccountConfig.publicKeyFiles",
                  [str(cluster.pki / "server.crt"), str(bundle)])
    assert cluster.command("check", keys, words=["--strict"]).returncode == 0


def test_a_loopback_client_and_a_named_certificate_must_fit_too(cluster, davit):
    loopback = nested("masterClients.openshiftLoopbackKubeConfig",
                      str(davit.init("other").kubeconfig))
    result = cluster.command("check", loopback)
    assert result.returncode == 1 and "kube-apiserver refuses davit" in result.stderr
    path = certificates.issue(cluster, "apps", hosts=["*.apps.test"])
    assert cluster.command("check", named(path, "a.apps.test")).stderr == ""
    result = cluster.command("check", named(path, "api.test"))
    assert result.returncode == 0 and "not valid for it" in result.stderr


def test_an_expired_named_certificate_fails_check_but_not_a_start_or_a_reload(cluster, davit):
    def spare(name):
        return named(certificates.issue(cluster, name, hosts=["a.test"], days=(-9, -1)), "a.test")

    overlay = davit.write(spare("first"), "overlay.yaml")
    assert cluster.command("check", overlay).returncode == 1
    server = cluster.run(overlay)
    davit.write(spare("second"), "overlay.yaml")
    assert server.reload()["result"] == "applied"
    for name in ("first", "second"):
        assert any(line.startswith("davit: warning") and f"{name}-from-ca.pem expired" in line
                   for line in server.own_lines)


def test_renewal_gives_the_kubeconfig_an_authority_that_was_signed_again(cluster, davit):
    def trusted():
        entry = yaml.safe_load(cluster.kubeconfig.read_text())["clusters"][0]["cluster"]
        return b64decode(entry["certificate-authority-data"])

    authority = cluster.pki / "ca.crt"
    old = trusted()
    certificates.redate(cluster, authority, days=(-1, 20000))
    assert davit("init", cluster.folder, "--renew").returncode == 0
    assert trusted() == authority.read_bytes() != old
    x509.load_pem_x509_certificate(trusted())

    # One that is not the folder's own is the user's choice.
    other = davit.init("other")
    theirs = yaml.safe_load(other.kubeconfig.read_text())["clusters"]
    davit.write({**yaml.safe_load(cluster.kubeconfig.read_text()), "clusters": theirs}, "mine")
    shutil.copy(davit.folder / "mine", cluster.kubeconfig)
    assert davit("init", cluster.folder, "--renew").returncode == 0
    assert trusted() == (other.pki / "ca.crt").read_bytes()
