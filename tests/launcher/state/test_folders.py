"""State, cache and runtime folders that another user could write to."""
import os
import shutil
import stat

import pytest

from cluster_commands import succeed
from harness import STAND_IN

NOBODY = 65534
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")


def make(path, mode, owner=-1):
    path.mkdir(parents=True)
    os.chown(path, owner, -1)
    path.chmod(mode)
    return path


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_a_run_tightens_its_own_folders_and_check_only_the_cache(cluster, davit):
    state, runtime, cache = (make(davit.folder / name, 0o777) for name in ("s", "r", "c"))
    options = {"words": ["--state-dir", state, "--runtime-dir", runtime],
               "env": {"CACHE_DIRECTORY": str(cache)}}
    assert cluster.command("check", **options).returncode == 0
    assert list(map(mode_of, (state, runtime, cache))) == [0o777, 0o777, 0o700]
    cluster.start({"etcdConfig": None}, **options).wait_for_log("waiting for etcd").stop()
    assert list(map(mode_of, (state, runtime, cache))) == [0o700] * 3


def test_test_clusters_tighten_the_state_folder_too(davit):
    state = make(davit.folder / "state", 0o775)
    succeed(davit, "ls", "--state-dir", state)
    assert mode_of(state) == 0o700


@as_root
@pytest.mark.parametrize("variable", ["DAVIT_STATE_DIR", "DAVIT_RUNTIME_DIR", "CACHE_DIRECTORY"])
def test_another_users_folder_is_refused_and_left_as_it_is(cluster, davit, variable):
    folder = make(davit.folder / "theirs", 0o777, NOBODY)
    for command in ("check", "run"):
        result = cluster.command(command, env={variable: str(folder)})
        assert result.returncode == 1 and f"{folder} belongs to user {NOBODY}" in result.stderr
    assert (mode_of(folder), list(folder.iterdir())) == (0o777, [])
    assert not (cluster.folder / "etcd").exists()


@as_root
def test_a_shared_folder_of_roots_stays_shared_but_a_file_planted_there_is_refused(cluster, davit):
    shared = make(davit.folder / "shared", 0o1777)
    words = ["--state-dir", shared, "--runtime-dir", shared]
    cluster.start({"etcdConfig": None}, words=words).wait_for_log("waiting for etcd").stop()
    assert mode_of(shared) == 0o1777
    os.chown(davit.write("", "shared/front-door-ca.pem"), NOBODY, -1)
    result = cluster.command("run", words=words)
    assert result.returncode == 1 and "front-door-ca.pem belongs to user" in result.stderr


@as_root
def test_root_may_name_a_services_state_folder_to_read_its_config(cluster, davit):
    theirs = make(davit.folder / "theirs", 0o700, NOBODY)
    assert cluster.command("flags", words=["--state-dir", theirs]).returncode == 0
    assert list(theirs.iterdir()) == []


@as_root
@pytest.mark.parametrize("mode", [0o2777, 0o3777], ids=["disk", "memory"])
@pytest.mark.usefixtures("stand_in")
def test_a_pods_volume_works_also_after_fsgroup(davit, mode):
    """The test's own folder is root's alone, so it is mounted where another user can reach it."""
    cluster = davit.init("cluster", "--group", NOBODY, "--data-dir", "/mnt/volume/etcd")
    volume = make(davit.folder / "volume", mode)
    shutil.copy(davit.program, davit.folder / "davit")
    shutil.copy(STAND_IN, davit.folder / "stand-in")
    davit.env["DAVIT_APISERVER"] = "/mnt/stand-in"
    davit.folder.chmod(0o755)
    enter = ["unshare", "--mount", "sh", "-ec",
             f'mount --bind {davit.folder} /mnt; cd /mnt; shift 4; exec setpriv --reuid {NOBODY} '
             f'--regid {NOBODY} --clear-groups ./davit run -c cluster/master-config.yaml "$@"', "-"]
    options = {"prefix": enter, "words": ["--state-dir=/mnt/volume", "--runtime-dir=/mnt/volume"]}
    cluster.run(**options).stop()
    for path in volume.rglob("*"):
        path.chmod(path.stat().st_mode | (0o2770 if path.is_dir() else 0o660))
    cluster.run(**options).stop()
    assert (mode_of(volume), mode_of(volume / "cache")) == (mode, 0o700)
    assert mode_of(volume / "last-served.json") == 0o600
