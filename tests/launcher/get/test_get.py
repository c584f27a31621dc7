"""`davit get`, over three real clusters of different versions."""
import contextlib
import json
import os
import re
import signal
import socket
import threading
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

import karmada
from cluster_commands import kubectl, succeed, up
from harness import Cluster, apiserver, crd, free_port, script
from load import post_all

CLUSTERS = {"a": "1.25", "b": "1.29", "c": "1.34"}
CONTROL_TEXT = "x\x1b[2J\x07\x7f\x9b\x85\ty\0z\nsecond line"


def objects(cluster):
    widgets = crd("widgets.example.com", "Widget")
    widgets["spec"]["names"]["shortNames"] = ["wg"]
    widgets["spec"]["versions"][0]["additionalPrinterColumns"] = [
        {"name": name, "type": kind, "jsonPath": f".spec.{name.lower()}"}
        for name, kind in [("Size", "integer"), ("Ratio", "number"), ("Note", "string")]
        if (name, cluster) != ("Ratio", "a")]
    yield widgets
    yield {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": f"only-{cluster}"}}
    for namespace, name in [("default", "web"), ("default", f"job-{cluster}"),
                            ("kube-public", "x")]:
        yield {"apiVersion": "v1", "kind": "Pod",
               "metadata": {"name": name, "namespace": namespace, "labels": {"app": name}},
               "spec": {"containers": [{"name": "app", "image": "image"}]}}


@pytest.fixture(scope="module")
def davit(module_davit):
    def start(name):
        manifests = module_davit.write({"apiVersion": "v1", "kind": "List",
                                        "items": list(objects(name))}, f"{name}.yaml")
        up(module_davit, name, "--apiserver", apiserver(CLUSTERS[name]), "--manifests", manifests)
        cluster = Cluster(module_davit, folder_of(module_davit, name))
        for namespace, note in [("default", "fine"), ("kube-public", CONTROL_TEXT)]:
            cluster.create(f"/apis/example.com/v1/namespaces/{namespace}/widgets", {
                "apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "one"},
                "spec": {"size": 3, "ratio": 0.1, "note": note}})

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(start, reversed(CLUSTERS)))
    return module_davit


def get(davit, *words, **options):
    return succeed(davit, "get", *words, **options)


def rows(table):
    """Each row by header, without its age."""
    header, *lines = table.splitlines()
    starts = [match.start() for match in re.finditer(r"\S+( \S+)*", header)]

    def cells(line):
        return [line[start:end].strip() for start, end in zip(starts, [*starts[1:], None])]

    return [{key: cell for key, cell in zip(cells(header), cells(line))
             if key != "AGE" and cell != "<unknown>"} for line in lines]


def own_kubeconfig(davit, name):
    return yaml.safe_load(succeed(davit, "kubeconfig", name))


def folder_of(davit, name):
    (record,) = [path for path in davit.folder.glob("home/.local/state/*/*/*/record.json")
                 if json.loads(path.read_text())["name"] == name]
    return record.parent


@pytest.mark.parametrize("words", [
    "pods", "po -A -o wide", "Pod web", "pod/web", "pods -l app!=web", "pods -n kube-public",
    "namespaces", "ns -A", "widgets", "wg", "widget.v1.example.com one", "widgets.example",
    "clusterroles.rbac -l kubernetes.io/bootstrapping",
])
def test_each_row_agrees_with_kubectls(davit, words):
    table = get(davit, *words.split())
    assert rows(table) and rows(table) == [
        {**row, "CLUSTER": name} for name in CLUSTERS
        for row in rows(kubectl(davit, "--context", f"davit-{name}", "get", *words.split()))]
    assert re.match(r"(NAMESPACE +)?NAME +CLUSTER ", table)


def test_a_column_that_only_some_send_keeps_its_place(davit):
    header, first, *_ = [line.split() for line in get(davit, "wg").splitlines()]
    assert header == ["NAME", "CLUSTER", "SIZE", "RATIO", "NOTE"]
    assert first == ["one", "a", "3", "<unknown>", "fine"]
    assert get(davit, "wg", "--no-headers").split()[:5] == first


def test_objects_are_kubectls_but_for_their_cluster_and_control_characters_stay_out(davit):
    expected = []
    for name in CLUSTERS:
        listing = kubectl(davit, "--context", f"davit-{name}", "get", "wg", "-A", "-o", "json")
        for item in json.loads(listing)["items"]:
            item["metadata"].setdefault("annotations", {})["davit/cluster"] = name
            expected.append(item)
    outputs = {form: get(davit, "wg", "-A", "-o", form) for form in ("json", "yaml", "wide")}
    assert json.loads(outputs["json"])["items"] == expected
    assert yaml.safe_load(outputs["yaml"])["items"] == expected
    assert all(re.search(r"ratio.?: 0.1\b", outputs[form]) for form in ("json", "yaml"))
    assert expected[1]["spec"]["note"] == CONTROL_TEXT
    assert not re.search("[\0-\t\v-\x1f\x7f-\x9f]", "".join(outputs.values()))
    assert get(davit, "wg", "-o", "name") == "widget.example.com/one\n" * 3
    assert json.loads(get(davit, "pods", "web", "-o", "json"))["items"][2]["kind"] == "Pod"


def test_a_long_list_comes_in_pages(davit):
    cluster = Cluster(davit, folder_of(davit, "c"))
    names = [f"n{number:04}" for number in range(1001)]
    post_all(cluster, [("/api/v1/namespaces/only-c/configmaps", {"metadata": {"name": name}})
                       for name in names], clients=8)
    assert [row["NAME"] for row in rows(get(davit, "cm", "-n", "only-c"))] == names


def test_an_object_need_be_in_only_one_and_unknown_names_get_near_ones(davit):
    assert [row["CLUSTER"] for row in rows(get(davit, "pod", "job-b"))] == ["b"]
    assert [row["CLUSTER"] for row in rows(get(davit, "wg", "--context", "a"))] == ["a"]
    assert "no resources found in namespace none" in davit("get", "po", "-n", "none").stderr
    for words, message in [("pod absent", 'c: pods "absent" not found'),
                           ("widgtes", "a: the server has no .*did you mean widgets"),
                           ("pods --clusters davit-d", "did you mean davit-. or davit-. or"),
                           ("pods --context davit-c --scope all", "is it a Karmada control"),
                           ("pods -l a=(", "unable to parse")]:
        result = davit("get", *words.split())
        assert result.returncode == 1 and re.search(message, result.stderr), result.stderr
    for words in ("pods,svc", "pods ..", "pods a/b", "pods web -A", "pods -o xml", "pods a b"):
        assert davit("get", *words.split()).returncode == 2


@pytest.mark.parametrize("form", ["table", "name", "json", "yaml"])
def test_a_frozen_cluster_is_named_and_the_others_still_print(davit, form):
    pid = int(re.search(r"started kube-apiserver .*pid (\d+)", succeed(davit, "logs", "b"))[1])
    os.kill(pid, signal.SIGSTOP)
    try:
        result = davit("get", "pod", "web", "-o", form, "--timeout", "2s")
    finally:
        os.kill(pid, signal.SIGCONT)
    assert result.returncode == 1
    assert result.stderr == "davit: error: b: no answer within --timeout, 2 s\n"
    others = get(davit, "pod", "web", "-o", form, "--clusters", "c,a")
    assert "web" in others
    assert re.sub(r"\b\d+[sm]\w*", "", result.stdout) == re.sub(r"\b\d+[sm]\w*", "", others)


def test_contexts_over_several_files_with_every_kind_of_credential(davit):
    kubectl(davit, "--context", "davit-c", "create", "serviceaccount", "robot")
    kubectl(davit, "--context", "davit-c", "create", "clusterrolebinding", "robot",
            "--clusterrole=cluster-reader", "--serviceaccount=default:robot")
    token = kubectl(davit, "--context", "davit-c", "create", "token", "robot").strip()
    own = own_kubeconfig(davit, "c")
    cluster, admin = own["clusters"][0]["cluster"], own["users"][0]["user"]
    version = "client.authentication.k8s.io/v1"
    davit.write(token + "\n", "files/token")
    davit.write(json.dumps({"apiVersion": version, "status": {
        "clientCertificateData": b64decode(admin["client-certificate-data"]).decode(),
        "clientKeyData": b64decode(admin["client-key-data"]).decode()}}), "answer.json")
    script(davit.folder / "files/plugin",
           'echo "$KUBERNETES_EXEC_INFO" >"$1"; env >plugins-env; cat "$ANSWER"')

    def plugin(command, *arguments):
        return {"exec": {"apiVersion": version, "command": command, "args": list(arguments),
                         "env": [{"name": "ANSWER", "value": "answer.json"}],
                         "provideClusterInfo": True, "installHint": "install it"}}

    users = {
        "certificate": admin, "token": {"token": token},
        "token-file": {"tokenFile": "token", "token": "stale"},
        "exec": plugin("./plugin", "asked on"),
        "exec-token": plugin("echo", json.dumps({"apiVersion": version,
                                                 "status": {"token": token}})),
        "z-refused": {"token": "wrong-secret"}, "z-as": {**admin, "as": "ann"},
        "z-absent": plugin("no-such-program"), "z-fails": plugin("false"),
        "z-floods": plugin("yes"), "z-closes": plugin("sh", "-c", "exec >&-; sleep 600; :"),
        "z-hangs": plugin("sh", "-c", "sleep 600; :"), "z-babbles": plugin("echo", "wrong-secret"),
    }
    clusters = {
        "c": cluster, "named": {**cluster, "tls-server-name": "kubernetes.default"},
        "z-misnamed": {**cluster, "tls-server-name": "other.example.com"},
        "z-foreign": {**own_kubeconfig(davit, "a")["clusters"][0]["cluster"],
                      "server": cluster["server"]},
        "z-insecure": {"server": cluster["server"], "insecure-skip-tls-verify": True},
        "z-proxy": {**cluster, "proxy-url": "http://bob:wrong-secret@127.0.0.1:99999"},
        "z-long": {**cluster, "proxy-url": f"http://bob:{'wrong-secret' * 30}@127.0.0.1:99999"},
        "z-down": {**cluster, "server": f"https://127.0.0.1:{free_port()}"},
    }
    contexts = {**{name: {"cluster": "c", "user": name} for name in users},
                **{name: {"cluster": name, "user": "certificate"} for name in list(clusters)[1:]}}
    contexts["token"]["namespace"] = "kube-public"

    def file(name, kind, entries):
        return str(davit.write({f"{kind}s": [{"name": key, kind: value}
                                             for key, value in entries.items()]}, name))

    paths = [file("one", "context", contexts), "absent", file("files/two", "user", users),
             file("three", "cluster", clusters), file("four", "user", {"token": {"token": "no"}})]
    result = davit("get", "pods", "-l", "app in (web,x)", "--clusters", ",".join(["a", *contexts]),
                   "--timeout", "3s",
                   env={"KUBECONFIG": ":".join(paths), "https_proxy": "http://127.0.0.1:1",
                        "LISTEN_FDS": "1"})
    assert [(row["CLUSTER"], row["NAME"]) for row in rows(result.stdout)] == [
        ("a", "web"), ("certificate", "web"), ("exec", "web"), ("exec-token", "web"),
        ("named", "web"), ("token", "x"), ("token-file", "web")], result.stderr
    reasons = dict(re.findall(r"davit: error: z-(\w+): (.*)", result.stderr))
    for name, reason in {
        "refused": "HTTP 401", "as": "`as` is not supported", "absent": "; install it",
        "fails": "exited with status 1", "hangs": "no credential from its plugin within",
        "babbles": "printed no ExecCredential", "misnamed": "other.example.com",
        "foreign": "certificate", "insecure": "always verifies TLS", "down": "connect",
        "proxy": "proxy", "long": "proxy", "floods": "limit of 8 MiB", "closes": "no credential",
    }.items():
        assert reason in reasons.pop(name)
    assert result.returncode == 1 and not reasons and "wrong-secret" not in result.stderr
    environment = (davit.folder / "plugins-env").read_text()
    assert "KUBECONFIG=" in environment and "LISTEN_FDS" not in environment
    asked = json.loads((davit.folder / "asked on").read_text())["spec"]
    assert asked["cluster"]["server"] == cluster["server"] and not asked["interactive"]


def test_a_contexts_proxy_is_used(davit):
    def tunnel(listener):
        def pump(source, sink):
            with contextlib.suppress(OSError):
                while data := source.recv(65536):
                    sink.sendall(data)

        with listener.accept()[0] as outer:
            targets.append(outer.recv(4096).split()[1].decode())
            with socket.create_connection(("127.0.0.1", int(targets[0].split(":")[1]))) as inner:
                outer.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                threading.Thread(target=pump, args=(inner, outer), daemon=True).start()
                pump(outer, inner)

    targets = []
    own = own_kubeconfig(davit, "c")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=tunnel, args=[listener], daemon=True).start()
        own["clusters"][0]["cluster"]["proxy-url"] = f"http://127.0.0.1:{listener.getsockname()[1]}"
        assert rows(get(davit, "pod", "web", "--kubeconfig", davit.write(own)))[0]["CLUSTER"] \
            == "davit-c"
    assert own["clusters"][0]["cluster"]["server"].endswith(targets[0])


def test_a_hubs_members_are_reached_through_its_proxy(davit):
    def member(name):
        cluster = Cluster(davit, folder_of(davit, name))
        return lambda path, accept: cluster.request("GET", path, headers={"Accept": accept},
                                                    raw=True)[:2]

    members = {"west": member("a"), "east": member("b")}
    server = karmada.aggregate(Cluster(davit, folder_of(davit, "c")), members)
    hub = ["--kubeconfig", davit.write(own_kubeconfig(davit, "c"))]

    def found(*words):
        return [(row["CLUSTER"], row["NAME"]) for row in rows(get(davit, *words, *hub))]

    jobs = ["pods", "-l", "app!=web", "--scope"]
    assert found(*jobs, "hub") == [("davit-c", "job-c")]
    assert found(*jobs, "members") == [("east", "job-b"), ("west", "job-a")]
    assert found(*jobs, "all") == [("davit-c", "job-c"), ("east", "job-b"), ("west", "job-a")]
    assert found("wg", "--scope", "members", "--clusters", "west") == [("west", "one")]
    assert server.users == {"system:admin"}

    members["north"] = None
    result = davit("get", *jobs, "members", "--clusters", "east,north,wets", *hub)
    assert result.returncode == 1 and len(rows(result.stdout)) == 1
    assert "north: agent is away" in result.stderr and "did you mean west?" in result.stderr

    def ignores_continue(path, accept):
        status, text = member("a")(re.sub("&?continue=[^&]*", "", path), accept)
        return status, json.dumps({**json.loads(text), "metadata": {"continue": "same"}})

    members["south"] = ignores_continue
    result = davit("get", *jobs, "members", "--clusters", "east,south", *hub)
    assert result.returncode == 1 and "south: the server sends the same page" in result.stderr
