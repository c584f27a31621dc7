"""Data that is gone, and versions that must not follow each other."""
import os
import shutil
import signal
import subprocess

import pytest

from cluster_commands import succeed
from harness import OLD_ETCD, TOOLS, apiserver, arguments, script
from storage import start_etcd
from writers import CONFIG_MAPS, stored_names

GONE = "THE CLUSTER'S DATA IS GONE"
RECORD = "last-served.json"
KEPT = {"metadata": {"name": "kept"}}


def files(*folders):
    """But for the cache, which a refusal may fill."""
    return {path: path.is_file() and path.read_bytes() for folder in folders
            for path in folder.rglob("*") if "cache" not in path.relative_to(folder).parts}


class Served:
    """A cluster with a state folder that lasts from one run to the next."""

    def __init__(self, davit):
        self.davit, self.cluster = davit, davit.init()
        self.data, self.state = self.cluster.folder / "etcd", davit.folder / "state"
        self.env = {"DAVIT_STATE_DIR": str(self.state)}

    def run(self, *overlays, words=()):
        return self.cluster.run(*overlays, words=words, env=self.env)

    def check(self, *overlays, words=()):
        return self.cluster.command("check", *overlays, words=words, env=self.env)

    def refusal(self, *overlays, words=()):
        """What `run` says. `check` refuses too, and neither changes anything."""
        before = files(self.cluster.folder, self.state)
        assert self.check(*overlays, words=words).returncode == 1
        result = self.cluster.command("run", *overlays, words=words, env=self.env)
        assert result.returncode == 1 and files(self.cluster.folder, self.state) == before
        return result.stderr


@pytest.fixture
def served(davit):
    return Served(davit)


@pytest.fixture(scope="module")
def original(module_davit):
    """A cluster that has been served once and backed up, and a copy of all that this left."""
    served = Served(module_davit)
    served.backups, served.copy = (module_davit.folder / name for name in ("backups", "copy"))
    served.run(words=["--backup-dir", served.backups]).wait_for_log("backed up etcd").stop()
    served.copy.mkdir()
    subprocess.run(["cp", "-a", served.cluster.folder, served.state, served.backups, served.copy],
                   check=True)
    return served


@pytest.fixture
def once_served(original):
    """It is put back in the same place, because the records hold paths."""
    for folder in original.copy.iterdir():
        shutil.rmtree(original.davit.folder / folder.name)
        subprocess.run(["cp", "-a", folder, original.davit.folder], check=True)
    return original


def test_lost_data_is_refused_until_a_new_cluster_is_asked_for_which_counts_once(once_served):
    served = once_served
    shutil.rmtree(served.data)
    said = served.refusal()
    assert all(words in said for words in (GONE, "davit restore", "--new-cluster"))
    assert "--require-data" in served.refusal(words=["--new-cluster", "--require-data"])

    server = served.run(words=["--new-cluster"])
    served.cluster.create(CONFIG_MAPS, KEPT)
    server.stop()
    result = served.check(words=["--new-cluster"])
    assert result.returncode == 0 and "take it out" in result.stderr
    aside = served.data.rename(served.davit.folder / "aside")
    assert "counts only once" in served.refusal(words=["--new-cluster"])

    aside.rename(served.data)
    server = served.run()
    assert "kept" in stored_names(served.cluster)
    server.stop()
    shutil.rmtree(served.data)
    assert served.check(words=["--new-cluster"]).returncode == 0


def test_a_new_init_in_the_same_place_just_works_whatever_remembers_the_old_one(once_served):
    served, davit = once_served, once_served.davit
    backups = ["--backup-dir", served.backups]
    shutil.rmtree(served.data)
    forgetful = served.cluster.command("check", words=backups)
    assert forgetful.returncode == 1 and "there is a backup" in forgetful.stderr

    shutil.rmtree(served.cluster.folder)
    again = Served(davit)
    assert again.check(words=[*backups, "--strict"]).returncode == 0
    again.run(words=backups).stop()
    shutil.rmtree(again.data)
    succeed(davit, "init", again.cluster.folder, "--rotate-authorities", "begin")
    succeed(davit, "init", again.cluster.folder, "--rotate-authorities", "finish", "--ignore-nodes")
    assert GONE in again.refusal()


def test_its_own_backup_of_any_date_or_a_failed_listing_is_evidence(served):
    name = "davit-20990101T000000Z-r1-0123abcd.db"
    foreign = served.davit.write("another cluster's", f"state/backups/{name}")
    assert served.check().returncode == 0
    foreign.unlink()
    backup = served.davit.write("x", f"cluster/etcd-backups/{name}")
    assert f"there is a backup, {backup}" in served.check().stderr
    shutil.rmtree(backup.parent)
    backup.parent.symlink_to(backup.parent)
    result = served.check()
    assert result.returncode == 1 and f"cannot be read: list {backup.parent}" in result.stderr
    assert served.check(words=["--new-cluster"]).returncode == 0


def test_a_slip_in_the_folder_or_the_prefix_does_not_start_an_empty_cluster(once_served):
    served = once_served
    assert "none under /other/" in served.refusal(arguments(etcd_prefix="other"))
    assert served.check(arguments(etcd_prefix="/kubernetes.io/")).returncode == 0
    config = served.cluster.config
    config.write_text(config.read_text().replace('storageDirectory: "etcd"', "storageDirectory: e"))
    assert f"this config last ran on {served.data}" in served.refusal()
    served.data.rename(served.cluster.folder / "e")
    assert served.check(words=["--strict"]).returncode == 0


@pytest.mark.parametrize("folder", ["cluster/etcd/member", "state"])
def test_only_a_missing_record_counts_as_none(once_served, folder):
    served, record = once_served, once_served.davit.folder / folder / RECORD
    for text, words in (("", "is damaged"), ('{"version": 1, "data": {".": {}}}', "is damaged"),
                        ('{"version": 2}', "has a format that this davit does not know")):
        record.write_text(text)
        assert f"{record} {words}" in served.refusal()
    record.unlink()
    assert served.check().returncode == 0
    record.mkdir()
    assert f"{record}: Is a directory" in served.refusal()
    result = served.cluster.command("restore", words=[max(served.backups.glob("davit-*"))],
                                    env=served.env)
    assert "Restored" in result.stdout and result.returncode == (folder == "state")


def test_etcd_is_not_restarted_on_a_folder_that_was_emptied_under_it(served):
    server = served.run(words=["--new-cluster"])
    shutil.rmtree(served.data)
    server.process.send_signal(signal.SIGHUP)
    server.wait_for_log("reload refused")
    served.cluster.kubectl("get", "namespace", "default")
    os.kill(server.pid("etcd"), signal.SIGKILL)
    assert GONE in server.failure() and server.log.count("started etcd") == 1
    assert not served.data.exists()


def test_a_downgrade_needs_an_option_or_a_restore_and_a_jump_needs_the_option(served, davit):
    def using(version):
        return ["--apiserver", apiserver(version)]

    link = davit.folder / "kube-apiserver"
    link.symlink_to(apiserver("1.33"))
    server = served.run(words=["--apiserver", link])
    succeed(davit, "backup", "before.db", env=server.env)
    link.unlink()
    link.symlink_to(apiserver("1.29"))
    children, outcome = server.children, server.reload()
    assert outcome["result"] == "refused" and "a downgrade" in outcome["reason"]
    assert server.children == children
    server.stop()

    served.run(words=using("1.34")).stop()
    said = served.refusal(words=using("1.33"))
    assert "v1.34.3, so v1.33.4 is a downgrade" in said and "--allow-version-skew" in said
    assert served.cluster.command("check", words=using("1.33")).returncode == 1, "no state folder"
    assert served.check(words=[*using("1.33"), "--allow-version-skew"]).returncode == 0
    succeed(davit, "restore", "before.db", "-c", served.cluster.config)
    assert served.check(words=[*using("1.33"), "--strict"]).returncode == 0
    served.run(words=using("1.33")).stop()

    shutil.rmtree(served.data)
    served.run(words=[*using("1.29"), "--new-cluster"]).stop()
    assert "a jump of more than one" in served.refusal(words=using("1.34"))


def test_an_emulated_version_counts_and_etcd_goes_only_up_by_one_minor_version(served, davit):
    served.state.mkdir(mode=0o700)
    (served.state / RECORD).symlink_to("unwritable/record")
    server = served.run(arguments(emulated_version="1.33"), words=["--etcd", OLD_ETCD])
    assert "cannot record what serves the data" in davit("status", env=server.env).stdout
    (served.state / RECORD).unlink()
    served.cluster.create(CONFIG_MAPS, KEPT)
    server.stop()
    assert served.check(words=["--apiserver", apiserver("1.33"), "--strict"]).returncode == 0

    newer = ["--etcd", script(davit.folder / "etcd-3.6", "echo etcd Version: 3.6.4")]
    assert "etcd 3.4.16, so 3.6.4 is a jump" in served.refusal(words=newer)
    server = served.run()
    assert "kept" in stored_names(served.cluster)
    server.stop()
    assert "so 3.4.16 is a downgrade" in served.refusal(words=["--etcd", OLD_ETCD])
    assert served.check(words=newer).returncode == 0


def test_controllers_of_an_unsupported_version_need_the_option_too(served):
    words = ["--controllers", "all", "--kube-controller-manager",
             TOOLS / "1.25/kube-controller-manager"]
    result = served.check(words=words)
    assert result.returncode == 1 and "is not supported with" in result.stderr
    assert served.check(words=[*words, "--allow-version-skew"]).returncode == 0


def test_a_slip_in_the_prefix_of_an_external_etcd_is_refused_too(served, stand_in):
    start_etcd(served.cluster)
    external, other = {"etcdConfig": None}, arguments(etcd_prefix="other")
    overlay = served.davit.write({})
    server = served.run(external, overlay)
    served.davit.write(other, overlay.name)
    assert "none under /other/" in server.reload()["reason"]
    server.stop()
    assert "--new-cluster" in served.refusal(external, other)
    assert served.check(external, arguments(etcd_prefix="/kubernetes.io/")).returncode == 0
    members = [*served.cluster.settings["etcdClientInfo"]["urls"], "https://127.0.0.1:1"]
    assert "a downgrade" in served.refusal(external, {"etcdClientInfo": {"urls": members}},
                                           words=["--apiserver", apiserver("1.33")])
    served.run(external, other, words=["--new-cluster"]).stop()
    for layers in ([external], [external, other]):
        assert served.check(*layers, words=["--strict"]).returncode == 0


def test_a_folder_is_known_under_any_name_and_an_overlay_does_not_hide_its_loss(once_served):
    served, davit = once_served, once_served.davit
    assert "this config last ran on" in served.refusal({"etcdConfig": {"storageDirectory": "e"}})
    shutil.rmtree(served.data)
    (davit.folder / "link").symlink_to(served.cluster.folder)
    for folder in ("link", f"tmp/../{served.cluster.folder.name}"):
        result = davit("check", "-c", f"{folder}/master-config.yaml", env=served.env)
        assert result.returncode == 1 and "it had data when davit last ran" in result.stderr


def test_encryption_is_not_dropped_unless_that_is_waived(served, davit):
    keys = davit.write({
        "apiVersion": "apiserver.config.k8s.io/v1", "kind": "EncryptionConfiguration",
        "resources": [{"resources": ["secrets"], "providers": [
            {"aescbc": {"keys": [{"name": "k", "secret": "A" * 43 + "="}]}}]}]})
    encrypted = arguments(encryption_provider_config=str(keys))
    overlay = davit.write(encrypted)
    server = served.run(overlay)
    succeed(davit, "backup", "encrypted.db", env=server.env)
    davit.write({}, overlay.name)
    children, outcome = server.children, server.reload()
    assert outcome["result"] == "refused" and server.children == children
    server.stop()
    assert "--without encryption-provider-config" in served.refusal()
    assert served.check(words=["--without", "encryption-provider-config"]).returncode == 0
    assert davit("restore", "encrypted.db", "-c", served.cluster.config).returncode == 1
    davit("restore", "encrypted.db", "-c", served.cluster.config, "--allow-missing-keys")
    assert "--without encryption-provider-config" in served.refusal()

    keys.write_text(keys.read_text() + "resources: []\n")
    assert "whose value would be lost" in served.refusal(encrypted)
