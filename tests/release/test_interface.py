"""Every name that a released davit shows to its users, the build under test still shows."""
import json
import os
import re
import signal
from collections import defaultdict

import pytest

import quotas
from cluster_commands import succeed
from harness import DAVIT, FORCED_ON, Davit, arguments, plugins, wait_for
from releases import RELEASES, released_program
from storage import Gateway, as_json

# Every release shows at least so many names of each kind, so a survey that misses them fails.
MINIMUM = {
    "commands": 17, "options": 243, "variables": 125, "flags": 18, "explain": 30, "status": 50,
    "log": 10, "migrate-apiservices": 8, "up": 20, "ls": 18, "get": 20, "metrics": 61, "checks": 8,
}
# The keys of these objects, and the values of these labels, are data and not names.
DATA_OBJECTS = {"files", "warnings"}
DATA_LABELS = {"path", "version", "le"}


def json_keys(value, path=""):
    """Each key's path, and once more with its type where it has a value."""
    if isinstance(value, list):
        return {name for item in value for name in json_keys(item, f"{path}[]")}
    names = {path} if value is None else {path, f"{path}: {type(value).__name__}"}
    if isinstance(value, dict) and path.rpartition(".")[2] not in DATA_OBJECTS:
        names.update(*(json_keys(item, f"{path}.{key}") for key, item in value.items()))
    return names - {"", ": dict"}


def metric_names(text):
    names = set(re.findall(r"^# TYPE (.*)", text, re.M))
    for name, labels in re.findall(r"^(\w+)(\{.*\})? ", text, re.M):
        pairs = [label if label in DATA_LABELS else f"{label}={value}"
                 for label, value in re.findall(r'(\w+)="([^"]*)"', labels)]
        names.add(f"{name}{{{','.join(sorted(pairs))}}}")
    return names


def survey_help(davit, found):
    listing = succeed(davit, "--help").partition("Commands:\n")[2].partition("\n\n")[0]
    for command in re.findall(r"^  (\S+)", listing, re.M):
        found["commands"].add(command)
        table = succeed(davit, command, "--help").partition("\n\n")[0]
        for entry in re.split(r"\n(?=  -\w, --| {6}--)", table)[1:]:
            letter, option, value = re.match(r" +(?:(-\w), )?(--[\w-]+)(?:=(\S+))?", entry).groups()
            name = f"{command} {option}{'=' if value else ''}"
            choices = value.split("|") if value and "|" in value else []
            found["options"].update([name], (name + choice for choice in choices),
                                    [f"{name} as {letter}"] if letter else [])
            found["variables"].update(f"{name} as {variable}"
                                      for variable in re.findall(r"\(\$(\w+)\)", entry))


def survey_plan(cluster, found):
    lossy = {"oauthConfig": {"masterURL": "x"}, **plugins({"PodSecurityPolicy": FORCED_ON})}
    for command in ("flags", "explain"):
        result = cluster.command(command, lossy, words=["-o", "json"])
        found[command] = json_keys(json.loads(result.stdout))


def survey_server(cluster, found):
    """Some keys are there only after a problem, so this causes a few."""
    davit = cluster.davit
    waiting = cluster.start({"etcdConfig": None}, words=["--log-format", "json"])
    waiting.wait_for_log("waiting for etcd")
    found["status"] |= json_keys(waiting.snapshot())
    waiting.stop()
    found["log"] = json_keys([json.loads(line) for line in waiting.log.splitlines()])

    overlay = davit.write(quotas.NO_SERVICE_ACCOUNTS)
    server = cluster.run(overlay, words=["--front-door"], status=True)
    pods = quotas.namespace(cluster, "web", "web")
    quotas.create(cluster, "web", {"pods": "1"})
    assert [cluster.request("POST", pods, quotas.pod(name))[0] for name in "ab"] == [201, 403]
    with server.recovering():
        os.kill(server.pid("haproxy"), signal.SIGKILL)
    davit.write(arguments(no_such_flag="x"), overlay.name)
    assert server.reload()["result"] == "refused"
    found["status"] |= json_keys(server.snapshot())
    found["metrics"] = metric_names(server.status("/metrics")[1])
    checks = wait_for(lambda: (reply := server.status("/readyz?verbose"))[0] == 200 and reply[1],
                      "readiness")
    found["checks"] = set(re.findall(r"^\[\+\](\S+)", checks, re.M))

    Gateway(cluster).put("/kubernetes.io/apiservices/v1.junk.io", b"{junk")
    Gateway(cluster).put("/kubernetes.io/apiservices/v1.old.io", as_json("v1.old.io"))
    moves = cluster.command("migrate-apiservices", words=["--prune", "--dry-run", "-o", "json"])
    found["migrate-apiservices"] = json_keys(json.loads(moves.stdout))
    server.stop()


def survey_test_clusters(davit, found):
    for command, *words in (["up"], ["ls"], ["get", "namespace", "default"]):
        found[command] = json_keys(json.loads(succeed(davit, command, *words, "-o", "json")))
    succeed(davit, "down")
    found["variables"].update(f"exec sets {name}" for name in re.findall(
        r"^(\w+)=", succeed(davit, "exec", "--", "env"), re.M) if name not in davit.env)


def survey(program, folder):
    """Return the names that a program shows, by kind."""
    found = defaultdict(set)
    davit = Davit(folder, folder / "cache")
    with davit.using(program):
        try:
            survey_help(davit, found)
            cluster = davit.init()
            survey_plan(cluster, found)
            survey_server(cluster, found)
            survey_test_clusters(davit, found)
        finally:
            davit.clean_up()
    davit.remove_etcd_logs()
    assert found.keys() == MINIMUM.keys()
    return found


@pytest.fixture(scope="module", params=RELEASES)
def released(request, tmp_path_factory):
    return survey(released_program(request.param), tmp_path_factory.mktemp("released"))


@pytest.fixture(scope="module")
def current(tmp_path_factory):
    return survey(DAVIT, tmp_path_factory.mktemp("current"))


@pytest.mark.parametrize("kind", MINIMUM)
def test_no_released_name_is_gone(released, current, kind):
    assert len(released[kind]) >= MINIMUM[kind], sorted(released[kind])
    assert sorted(released[kind] - current[kind]) == []
