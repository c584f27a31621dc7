"""The formats that the first release did not have open whole in the build under test too."""
import json
import re
import shutil
import subprocess
from types import SimpleNamespace

import pytest

import sccs
from cluster_commands import succeed, up
from envtest import Environment
from faults import RENAMES, killed_at
from guards import container_pod, deployment
from harness import DAVIT, OLD_ETCD, ROOT, apiserver, arguments, wait_for
from releases import RELEASES, released_program
from writers import CONFIG_MAPS, stored_names

ALLOCATION = "/api/v1/namespaces/kube-system/configmaps/davit-scc-allocation"


@pytest.fixture(scope="module", params=list(RELEASES)[1:])
def release(request):
    return released_program(request.param)


def replicas(cluster):
    stored = cluster.request("GET", sccs.VALIDATING)[1]
    return stored["metadata"]["uid"], json.loads(
        stored["metadata"]["annotations"]["davit-replicas-v1"])


@pytest.fixture(scope="module")
def stopped(release, module_davit):
    """A cluster that the release served with SCCs, on an old etcd, and backed up."""
    davit, name = module_davit, release.parent.name
    backups = davit.folder / f"{name}-backups"
    options = {"env": {"DAVIT_STATE_DIR": str(davit.folder / f"{name}-state")},
               "words": ["--backup-dir", backups]}
    with davit.using(release):
        cluster = davit.init(name)
        old = cluster.run(sccs.ON, prefix=["env", f"DAVIT_ETCD={OLD_ETCD}"], **options)
        for namespace in ("freed", "kept"):
            sccs.namespace(cluster, namespace)
            wait_for(lambda: sccs.ranges(cluster)[namespace], "its ranges")
        ranges = sccs.ranges(cluster)
        cluster.change("DELETE", "/api/v1/namespaces/freed")
        cluster.change("PUT", "/api/v1/namespaces/freed/finalize", {"metadata": {"name": "freed"}})
        cluster.create(CONFIG_MAPS, {"metadata": {"name": "saved"}})
        succeed(davit, "backup", f"{name}.db", env=old.env)
        old.wait_for_log("backed up etcd")
    made = SimpleNamespace(
        status=davit("status", env=old.env),
        cluster=cluster, options=options, ranges=ranges, replicas=replicas(cluster),
        allocation=cluster.request("GET", ALLOCATION)[1]["metadata"]["uid"],
        backup=davit.folder / f"{name}.db", scheduled=next(backups.iterdir()))
    old.stop()
    return made


def test_status_reads_the_process_that_an_upgrade_has_left_running(stopped):
    assert stopped.status.returncode == 0 and "SecurityContextConstraint" in stopped.status.stdout


def test_the_record_of_what_last_served_the_data_is_believed(stopped):
    cluster, env = stopped.cluster, stopped.options["env"]
    assert cluster.command("check", words=["--strict"], env=env).returncode == 0
    older = cluster.command("check", words=["--apiserver", apiserver("1.33")])
    assert "a downgrade" in older.stderr
    aside = (cluster.folder / "etcd").rename(cluster.folder / "aside")
    gone = cluster.command("check", env=env)
    aside.rename(cluster.folder / "etcd")
    assert gone.returncode == 1 and "DATA IS GONE" in gone.stderr


def test_the_ranges_the_replicas_entry_and_the_backups_are_carried_on(stopped):
    cluster = stopped.cluster
    server = cluster.run(sccs.ON, **stopped.options)
    status = server.snapshot()
    assert [hook for hook in status["hooks"] if hook["warnings"]] == []
    assert status["backup"]["file"] == str(stopped.scheduled)
    record = json.loads((cluster.folder / "etcd/member/last-served.json").read_text())
    assert record["data"]["."]["id"] in stopped.scheduled.name

    sccs.namespace(cluster, "new")
    new = wait_for(lambda: sccs.ranges(cluster)["new"], "its ranges")
    assert sccs.ranges(cluster)["kept"] == stopped.ranges["kept"]
    assert new[sccs.UIDS] not in [one.get(sccs.UIDS) for one in stopped.ranges.values()]
    assert cluster.request("GET", ALLOCATION)[1]["metadata"]["uid"] == stopped.allocation

    (old_entry,) = stopped.replicas[1].values()
    uid, entries = wait_for(lambda: len((now := replicas(cluster))[1]) == 1 and now, "one entry")
    assert uid == stopped.replicas[0] and old_entry.keys() <= next(iter(entries.values())).keys()
    server.stop()


def test_its_backup_is_restored(stopped, cluster):
    assert cluster.command("restore", words=[stopped.backup]).returncode == 0
    cluster.run()
    assert "saved" in stored_names(cluster)


def test_a_rotation_that_it_was_killed_in_is_finished(release, davit):
    with davit.using(release):
        cluster = davit.init()
        assert killed_at(davit, RENAMES, 3, "init", "cluster", "--rotate-authorities", "begin")
    assert (cluster.pki / ".journal").exists()
    assert "begun already" in succeed(davit, "init", "cluster", "--rotate-authorities", "begin")
    with davit.using(release):
        other = davit.init("other")
        succeed(davit, "init", "other", "--rotate-authorities", "begin")
    for each in (cluster, other):
        assert (each.pki / "ca.crt").read_text().count("BEGIN") == 2
        succeed(davit, "init", each.folder, "--rotate-authorities", "finish", "--ignore-nodes")
        assert (each.pki / "ca.crt").read_text().count("BEGIN") == 1
        assert each.command("check", words=["--strict"]).returncode == 0


def test_its_clusters_events_are_read_and_its_seed_does_no_harm(release, davit):
    davit.env["XDG_CACHE_HOME"] = str(davit.folder / "cache")
    with davit.using(release):
        up(davit, "-c", davit.write(arguments(enable_swagger_ui=True)))
    result = davit("up", "--strict")
    assert result.returncode == 1 and "enable-swagger-ui" in result.stderr
    # A seed serves only the build that made it.
    (seed,) = davit.folder.glob("cache/davit/seeds/*")
    succeed(davit, "exec", "--strict", "--fast", "--", "kubectl", "get", "clusterrole", "view")
    assert seed.exists()


def test_its_envtest_folder_works_once_davit_is_replaced(release, davit):
    installed = davit.folder / "davit"
    shutil.copy(release, installed)
    with davit.using(installed):
        assets = succeed(davit, "envtest", "assets", "--strict", "--openshift").strip()
    shutil.copy(DAVIT, installed)
    with Environment(assets, davit.env) as env:
        assert env.request("GET", f"{sccs.SCCS}/restricted-v2")[0] == 200
    assert succeed(davit, "envtest", "assets").strip() == assets


def test_the_changelogs_command_finds_the_workloads_that_need_a_grant(release, davit):
    with davit.using(release):
        cluster = davit.init()
        cluster.run()
    for name, pod in (("plain", container_pod()), ("root", sccs.privileged())):
        sccs.namespace(cluster, name)
        cluster.create(f"/apis/apps/v1/namespaces/{name}/deployments", deployment(pod))
    command = re.search(r"```sh\n(.*?)```", (ROOT / "CHANGELOG.md").read_text(), re.S)[1]
    result = subprocess.run(
        ["sh", "-c", command], cwd=cluster.folder, capture_output=True, text=True,
        env={**davit.env, "PATH": f"{DAVIT.parent}:{davit.env['PATH']}",
             "KUBECONFIG": str(cluster.kubeconfig)})
    assert result.returncode == 1 and result.stdout.endswith(" 1 refused\n"), result
    assert "add-scc-to-user privileged -z default -n root" in result.stdout
