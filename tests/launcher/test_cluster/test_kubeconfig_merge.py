"""The user's kubeconfig, as `up` and `down` edit it."""
import signal
import stat

import pytest
import yaml

from cluster_commands import assert_nothing_is_left, kubectl, launch, succeed, up
from harness import wait_for

THEIRS = """\
apiVersion: v1
kind: Config
future: {count: 7, text: "7", off: off, quoted: "on", none: ~, ratio: 1.50, day: 2020-01-02,
         empty: "", lines: "a\\n b\\n", 8: eight, "9": nine, big: 123456789012345678901234567890}
clusters:
- name: "123"
  cluster: &shared {server: "https://127.0.0.1:1", insecure-skip-tls-verify: true}
- {name: davit-webs, cluster: *shared}
contexts:
- {name: davit-web, context: {cluster: stale, user: stale, namespace: chosen}}
- {name: prod, context: {cluster: "123", user: ann}}
users:
- {name: davit-web, user: {token: stale}}
- {name: ann, user: {token: "0012"}}
current-context: prod
"""


def await_merge(davit):
    wait_for(lambda: any("mergedInto" in record.read_text()
                         for record in davit.folder.glob("home/.local/state/*/*/*/record.json")),
             "the merge to begin")


def test_everything_else_stays_and_so_do_the_link_and_the_mode(davit):
    real = davit.write(THEIRS, "dotfiles/config")
    real.chmod(0o640)
    link = davit.folder / "link"
    link.symlink_to("dotfiles/config")
    davit.env["KUBECONFIG"] = f"{davit.folder}/absent::{link}:{davit.write('', 'later')}"
    assert up(davit, "web")["kubeconfig"] == str(link)
    assert link.is_symlink() and stat.S_IMODE(real.stat().st_mode) == 0o640
    merged, before = yaml.safe_load(real.read_text()), yaml.safe_load(THEIRS)
    assert merged["current-context"] == "davit-web" and "stale" not in real.read_text()
    assert merged["contexts"][0]["context"]["namespace"] == "chosen"
    kubectl(davit, "get", "namespace", "default")

    succeed(davit, "down", "web")
    del before["contexts"][0], before["users"][0]
    assert yaml.safe_load(real.read_text()) == {**before, "current-context": ""}
    assert not [*davit.folder.glob("link.*"), *davit.folder.glob("dotfiles/config.*")]


@pytest.mark.usefixtures("stand_in")
def test_the_lock_is_waited_for_and_an_entry_that_is_no_longer_ours_stays(davit):
    last = davit.folder / "new/last"
    davit.env["KUBECONFIG"] = f"{davit.folder}/first:{last}"
    lock = davit.write("", "new/last.lock")
    process = launch(davit, "up", "web")
    await_merge(davit)
    assert process.poll() is None and not last.exists()
    lock.unlink()
    assert process.wait(60) == 0
    other = ["--state-dir", davit.folder / "other"]
    try:
        server = up(davit, "web", *other)["server"]
        succeed(davit, "down", "web")
        assert server in last.read_text()
    finally:
        succeed(davit, "down", "web", *other)
    assert "davit-web" not in last.read_text()


@pytest.mark.usefixtures("stand_in")
def test_a_lock_that_stays_is_named_and_the_cluster_goes(davit):
    lock = davit.write("", "config.lock")
    result = davit("up", "--kubeconfig", "config")
    assert result.returncode == 1 and f"{lock} has been there for 10 s" in result.stderr
    assert lock.exists()
    assert_nothing_is_left(davit)


@pytest.mark.parametrize("text, cause", [
    ("users: [", "config:2: not valid YAML"), ("- a", "holds a list"),
    ("users: {a: b}", "config:1: users must be a list"), ("a: 1\na: 2", "config:2: this key"),
    ("a: 1\n---\nb: 2", "a second document"),
])
def test_a_file_that_does_not_parse_is_reported_and_left(davit, text, cause):
    path = davit.write(text, "config")
    result = davit("up", "--kubeconfig", path)
    assert result.returncode == 1 and cause in result.stderr and path.read_text() == text
    assert_nothing_is_left(davit)


@pytest.mark.usefixtures("stand_in")
def test_down_removes_the_cluster_even_if_the_file_has_been_spoilt(davit):
    up(davit, "--kubeconfig", "config")
    path = davit.write("users: [", "config")
    result = davit("down")
    assert result.returncode == 1 and "context davit-default stays" in result.stderr
    assert path.read_text() == "users: ["
    assert_nothing_is_left(davit)


@pytest.mark.parametrize("ending", ["down", "signal"])
@pytest.mark.usefixtures("stand_in")
def test_an_end_during_the_merge_leaves_no_entry(davit, ending):
    lock = davit.write("", "config.lock")
    processes = [launch(davit, "up", "--kubeconfig", "config")]
    await_merge(davit)
    if ending == "down":
        processes.append(launch(davit, "down"))
    else:
        processes[0].send_signal(signal.SIGTERM)
    lock.unlink()
    for process in processes:
        process.wait(60)
    assert "davit-default" not in (davit.folder / "config").read_text()
    assert_nothing_is_left(davit)
