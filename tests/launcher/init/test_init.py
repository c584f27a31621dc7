"""`davit init`, and its renewal of certificates."""
import shutil
import stat
from base64 import b64decode

import pytest
import yaml
from cryptography import x509

import certificates


def test_init_keeps_secrets_private(cluster):
    secrets = [cluster.kubeconfig, *cluster.pki.glob("*.key")]
    assert len(secrets) > 5
    assert {stat.S_IMODE(path.stat().st_mode) for path in secrets} == {0o600}
    assert (cluster.folder / ".davit-format").read_text() == "1\n"


def test_init_can_be_moved(cluster, davit):
    moved = cluster.folder.rename(davit.folder / "else where")
    assert davit("check", "--strict", "-c", moved / "master-config.yaml").returncode == 0


@pytest.mark.parametrize("existing", ["master-config.yaml", "pki/ca.key", "etcd/member", "pki"])
def test_init_never_overwrites_and_leaves_nothing(davit, existing):
    davit.write("mine", f"there/{existing}")
    before = sorted((davit.folder / "there").rglob("*"))
    assert davit("init", "there").returncode == 1
    assert sorted((davit.folder / "there").rglob("*")) == before
    assert (davit.folder / "there" / existing).read_text() == "mine"


def test_init_for_other_machines_names_them_in_the_certificate(davit):
    cluster = davit.init("c", "--host", "api.example.com", "--host", "192.0.2.10")
    certificate = x509.load_pem_x509_certificate((cluster.pki / "server.crt").read_bytes())
    names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    assert {"api.example.com", "192.0.2.10", "127.0.0.1"} <= {str(name.value) for name in names}
    plan = davit.plan(cluster.config)
    assert (plan["bind-address"], plan["advertise-address"]) == (["0.0.0.0"], ["192.0.2.10"])
    server = yaml.safe_load(cluster.kubeconfig.read_text())["clusters"][0]["cluster"]["server"]
    assert server == f"https://api.example.com:{cluster.port}"


def test_init_for_a_loopback_address_stays_on_it(davit):
    assert davit("init", "c", "--host", "::1").returncode == 0
    assert davit.plan(davit.folder / "c/master-config.yaml")["bind-address"] == ["::1"]


def test_the_data_folder_stays_text_in_the_config(davit):
    cluster = davit.init("c", "--data-dir", 'a: "b" #c')
    assert cluster.settings["etcdConfig"]["storageDirectory"] == f'{davit.folder}/a: "b" #c'


def test_renewal_keeps_keys_names_modes_and_what_init_did_not_make(davit):
    def read(name):
        return x509.load_pem_x509_certificate((cluster.pki / name).read_bytes())

    def names(certificate):
        return [str(name.value) for name in certificate.extensions.get_extension_for_class(
            x509.SubjectAlternativeName).value]

    cluster = davit.init("c", "--host", "old.example.com")
    certificates.redate(cluster, cluster.pki / "server.crt", days=(-9, -1))
    assert "expired" in cluster.command("check").stderr
    shutil.copy(davit.init("other").pki / "proxy-client.crt", cluster.pki)
    cluster.kubeconfig.write_text("# mine\n" + cluster.kubeconfig.read_text())
    cluster.kubeconfig.chmod(0o640)
    files = {path: path.read_bytes() for path in cluster.folder.rglob("*") if path.is_file()}
    old = read("server.crt")

    result = davit("init", "c", "--renew", "--host", "new.example.com", "--host", "localhost")
    assert result.returncode == 0 and "proxy-client.crt was not issued by" in result.stderr
    assert {path.name for path in cluster.folder.rglob("*")
            if path.is_file() and path.read_bytes() != files.get(path)} == {
        "server.crt", "kubelet-client.crt", "etcd-server.crt", "etcd-client.crt",
        "admin.kubeconfig"}
    assert names(read("server.crt")) == [*names(old), "new.example.com"]
    assert "server.crt" not in cluster.command("check").stderr
    text = cluster.kubeconfig.read_text()
    assert text.startswith("# mine\n") and cluster.kubeconfig.stat().st_mode & 0o777 == 0o640
    admin = b64decode(yaml.safe_load(text)["users"][0]["user"]["client-certificate-data"])
    assert "CN=system:admin" in x509.load_pem_x509_certificate(admin).subject.rfc4514_string()


def test_renewal_writes_nothing_without_every_authority(cluster, davit):
    (cluster.pki / "proxy-ca.key").unlink()
    before = (cluster.pki / "server.crt").read_text()
    assert "proxy-ca.key: No such file" in davit("init", cluster.folder, "--renew").stderr
    assert (cluster.pki / "server.crt").read_text() == before
    assert "name a folder that `davit init` made" in davit("init", ".", "--renew").stderr
