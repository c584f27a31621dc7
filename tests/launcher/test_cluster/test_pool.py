"""`davit pool`."""
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from cluster_commands import assert_nothing_is_left, kubectl, listed, processes, succeed, up
from harness import BINARIES, apiserver, arguments, script, wait_for


def members(davit):
    return [one for one in listed(davit) if one["use"] == "pool"]


def namespace(name):
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}


def test_no_cluster_is_handed_out_twice_and_each_is_replaced(davit, heavy):
    succeed(davit, "pool", "2")
    ready = {one["server"] for one in members(davit) if one["state"] == "ready"}
    command = "kubectl create namespace only >&2 && kubectl config view -o jsonpath={..server}"
    with ThreadPoolExecutor(4) as pool:
        served = list(pool.map(lambda _: succeed(davit, "exec", "--", "sh", "-c", command), "1234"))
    assert len(ready) == 2 and len(set(served)) == 4 and ready < set(served)
    assert len(members(davit)) == len(listed(davit)) == 2
    succeed(davit, "pool", "1")
    assert len(listed(davit)) == 1
    assert up(davit, "mine")["fromPool"]
    succeed(davit, "pool", "0")
    assert [one["name"] for one in listed(davit)] == ["mine"]
    succeed(davit, "down", "mine")
    assert_nothing_is_left(davit)


def test_only_the_same_request_gets_a_member(davit):
    def claims(*more):
        """A request that cannot start tells as much, and sooner."""
        before = members(davit)
        said = davit("up", "--timeout", "1s", *words, *more).stderr
        succeed(davit, "down")
        reasons[:] = re.findall("^davit: starting a new cluster, .* differ in: (.*)", said, re.M)
        return members(davit)[0]["server"] != before[0]["server"]

    reasons = []
    tokens = davit.write("one,ann,1\n", "tokens.csv")
    overlay = davit.write(arguments(token_auth_file="tokens.csv"))
    manifest = davit.write(namespace("one"))
    words = ["-c", overlay, "--manifests", manifest]
    succeed(davit, "pool", "1", *words)
    assert not claims("--apiserver", apiserver("1.29")) and reasons == ["kube-apiserver"]
    assert not claims("--openshift") and reasons == ["controllers or scheduler; --openshift"]
    assert not claims("--", "--v=1") and reasons[0].startswith("configs or flags")
    assert not claims("-c", davit.write(arguments(v=1)))
    davit.write(namespace("two"), manifest.name)
    assert not claims() and reasons == ["manifests"]
    davit.write(namespace("one"), manifest.name)
    assert claims("--fast", "--strict") and reasons == []
    assert up(davit, "same", *words)["fromPool"]
    kubectl(davit, "get", "namespace", "one")
    succeed(davit, "pool", "1", *words)
    tokens.write_text("two,ann,1\n")
    assert not claims()
    succeed(davit, "down", "--all")
    assert_nothing_is_left(davit)


@pytest.mark.usefixtures("stand_in")
def test_an_idle_member_expires_and_a_claimed_one_does_not(davit):
    succeed(davit, "pool", "1", "--idle-timeout", "5s")
    assert up(davit)["fromPool"] and len(members(davit)) == 1
    wait_for(lambda: len(processes(davit)["davit"]) == 1, "the replacement to expire")
    assert [(one["name"], one["state"]) for one in listed(davit)] == [("default", "ready")]


def test_a_pool_that_cannot_start_says_why_and_leaves_nothing(davit):
    result = davit("pool", "2", "--", "--goaway-chance=0.9")
    assert result.returncode == 1 and "greater than 0.02" in result.stderr.splitlines()[-1]
    assert_nothing_is_left(davit)
    assert {davit("pool", size).returncode for size in ("x", "33", "1.5")} == {2}


@pytest.mark.usefixtures("stand_in")
def test_a_replacement_made_from_changed_files_is_never_handed_out(davit):
    # This changes the overlay just after the replacement has read it.
    etcd = script(davit.folder / "etcd", '[ "$1" = --version ] && [ -e change ] && '
                  f'rm change && echo "# changed" >>overlay.yaml; exec {BINARIES}/etcd "$@"')
    words = ["-c", davit.write("", "overlay.yaml"), "--etcd", etcd]
    succeed(davit, "pool", "1", *words)
    davit.write("", "change")
    davit.env["CACHE_DIRECTORY"] = str(davit.folder / "empty-cache")
    assert up(davit, *words)["fromPool"]
    wait_for(lambda: not (davit.folder / "change").exists(), "the replacement to start")
    wait_for(lambda: not members(davit), "the replacement to give up")
