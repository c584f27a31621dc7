"""The backups that `run` takes."""
import os
import shutil
import time

import pytest

from faults import filled, small_disk
from harness import apiserver, nested, wait_for
from writers import CONFIG_MAPS, stored_names


def test_backups_are_taken_pruned_and_never_lost_to_a_failure(cluster, davit):
    folder = davit.folder / "backups"
    others = {davit.write("x", f"backups/{name}") for name in (
        "mine.db", "davit-20200101T000000Z-r1-0123abcd.db")}
    server = cluster.run(words=["--backup-dir", folder, "--backup-every=1s", "--backup-keep=2"],
                         status=True)
    server.wait_for_log("backed up etcd")
    own = server.snapshot()["backup"]["file"][-11:-3]
    others |= {davit.write("x", f"backups/davit-20200102T000000Z-{rest}.db")
               for rest in (f"r999999999-{own}", f"r1-{own}-before-upgrade")}
    oldest = davit.write("x", f"backups/davit-20200103T000000Z-r1-{own}.db")
    server.wait_for_log(str(oldest)).wait_for_log("backed up etcd", 4)
    blocker = folder / ".davit-incoming.db"
    wait_for(lambda: not blocker.exists() and not blocker.mkdir(), "a pause")
    server.wait_for_log("backup failed")
    kept = set(folder.glob("[!.]*"))
    assert others < kept and len(kept - others) == 2 and oldest not in kept
    server.wait_for_log("backup failed", 3)
    assert set(folder.glob("[!.]*")) == kept

    status = server.snapshot()
    assert status["ready"] and "the last backup failed" in status["summary"]
    assert status["backup"]["file"] == str(max(kept - others))
    assert "the last attempt failed" in davit("status", env=server.env).stdout
    assert server.metric("davit_backup_failures_total") >= 3
    assert time.time() - 90 < server.metric("davit_backup_last_success_timestamp_seconds")
    blocker.rmdir()
    wait_for(lambda: "failure" not in server.snapshot()["backup"], "the next success")
    server.stop()
    assert cluster.command("restore", words=[max(folder.glob("davit-*.db"))]).returncode == 0
    older = cluster.command("check", words=["--apiserver", apiserver("1.33")], env=server.env)
    assert older.returncode == 0, "going back by a restore needs no option"


def test_an_upgrade_waits_for_its_backup(cluster, davit):
    link, folder = davit.folder / "kube-apiserver", davit.folder / "backups"
    link.symlink_to(apiserver("1.33"))
    server = cluster.run(words=["--apiserver", link, "--backup-dir", folder, "--backup-every=0"])
    assert server.reload()["result"] == "unchanged" and not folder.exists()
    link.unlink()
    link.symlink_to(apiserver("1.34"))
    (folder / ".davit-incoming.db").mkdir(parents=True)
    outcome = server.reload()
    assert outcome["result"] == "refused" and "backup before the upgrade" in outcome["reason"]
    (folder / ".davit-incoming.db").rmdir()
    assert server.reload()["result"] == "applied"
    assert len(list(folder.glob("davit-*-before-upgrade.db"))) == 1
    assert server.log.index("backed up etcd") < server.log.index("stopping kube-apiserver")
    assert "last served" not in server.log

    link.unlink()
    link.symlink_to(apiserver("1.33"))
    server.reload()
    assert "last served by kube-apiserver v1.34.3, so v1.33.4 is a downgrade" in server.log


def test_by_default_they_are_beside_the_data_and_one_precedes_a_start_that_upgrades(cluster):
    folder, older = cluster.folder / "etcd-backups", ["--apiserver", apiserver("1.33")]
    server = cluster.run(words=older).wait_for_log(f"backed up etcd to {folder}/")
    cluster.create(CONFIG_MAPS, {"metadata": {"name": "last"}})
    server.stop()
    (folder / ".davit-incoming.db").mkdir()
    assert "add --no-backups" in cluster.start().failure()
    (folder / ".davit-incoming.db").rmdir()
    server = cluster.run()
    assert server.log.index("-before-upgrade.db") < server.log.index("started etcd")
    server.stop()
    (copy,) = folder.glob("*-before-upgrade.db")
    assert cluster.command("restore", words=[copy, *older]).returncode == 0
    shutil.rmtree(folder)
    assert cluster.run(words=[*older, "--no-backups"]).snapshot()["backup"] is None
    assert "last" in stored_names(cluster) and not folder.exists()


def test_they_go_to_the_state_folder_where_nothing_can_be_written_beside_the_data(cluster, davit):
    with small_disk(davit.folder / "outer", "1m") as outer, \
            small_disk(outer / "etcd", "500m") as data:
        if os.system(f"mount -o remount,ro {outer}") != 0:
            pytest.skip("making a mount read-only needs root")
        server = cluster.run(nested("etcdConfig.storageDirectory", str(data)))
        server.wait_for_log(f"up etcd to {server.env['XDG_STATE_HOME']}/davit/backups/").stop()


def test_they_leave_etcd_room_by_removing_the_oldest_only_if_that_helps(cluster, davit):
    with small_disk(davit.folder / "disk", "600m") as disk:
        server = cluster.run(nested("etcdConfig.storageDirectory", str(disk / "etcd")),
                             words=["--backup-every=1s"]).wait_for_log("backed up etcd", 3)
        with filled(disk, 200 << 20):
            server.wait_for_log("skipped, as the disk")
            assert len(list(disk.glob("etcd-backups/*.db"))) >= 3, "removing them would not help"
            cluster.create(CONFIG_MAPS, {"metadata": {"name": "room"}})
        wait_for(lambda: "failure" not in server.snapshot()["backup"], "the next success")
        oldest = min(disk.glob("etcd-backups/*.db"))
        with oldest.open("ab") as file:
            file.write(bytes(100 << 20))
        with filled(disk, 200 << 20):
            server.wait_for_log(f"and removed {oldest}")
        server.stop()


def test_options_that_contradict_each_other_are_refused(cluster):
    result = cluster.command("check", words=["--no-backups", "--backup-dir=b"])
    assert result.returncode == 2 and "contradict" in result.stderr
    result = cluster.command("check", words=["--backup-dir", cluster.config / "below"])
    assert result.returncode == 0 and "warning: --backup-dir" in result.stderr
