"""`--openshift`, `--kubernetes`, `--kustomize` and `--strict`."""
import json

import pytest
import yaml

from cluster_commands import assert_nothing_is_left, kubectl, listed, processes, succeed, up
from harness import BINARIES, FORCED_OFF, TOOLS, apiserver, crd, plugins, script, wait_for
from sccs import REFUSAL, pod
from users import deployment

EXEMPT = "namespace default is exempt from SCCs"
WIDGETS = crd("widgets.example.com", "Widget")


def test_the_openshift_profile_says_whether_a_workload_would_run(davit):
    lone = pod("lone")
    lone["metadata"]["namespace"] = "app"
    space = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "app"}}
    result = davit("up", "--openshift", "--strict", "--manifests",
                   davit.write(yaml.safe_dump_all([lone, space])))
    assert result.returncode == 0 and result.stderr == ""
    kubectl(davit, "-n", "app", "get", "pod", "lone")

    def pods(name, where="app"):
        return json.loads(kubectl(davit, "-n", where, "get", "pods", "-l", f"app={name}", "-o",
                                  "json"))["items"]

    root = davit.write(deployment("root", context={"runAsUser": 0}))
    kubectl(davit, "-n", "app", "apply", "-f", davit.write(deployment("good")), "-f", root)
    kubectl(davit, "apply", "-f", root)
    (good,) = wait_for(lambda: pods("good"), "the pod")
    assert good["metadata"]["annotations"]["openshift.io/scc"] == "restricted-v2"
    wait_for(lambda: REFUSAL in kubectl(davit, "-n", "app", "get", "events"), "the refusal")
    wait_for(lambda: REFUSAL in kubectl(davit, "get", "events"), "the refusal in default")
    assert not pods("root") and not pods("root", "default")
    kubectl(davit, "-n", "app", "delete", "deployment", "good")
    wait_for(lambda: not pods("good"), "garbage collection")
    kubectl(davit, "delete", "namespace", "app", "--timeout=60s")


def test_the_profile_yields_to_the_controllers_option_the_config_and_an_old_server(davit):
    installed = davit.folder / "home/.local/share/davit"
    installed.parent.mkdir(parents=True)
    installed.symlink_to(TOOLS)
    up(davit, "--openshift", "--strict", "--controllers", "none", "--kubernetes", "1.29", "-c",
       davit.write(plugins({"ExternalIPRanger": FORCED_OFF})))
    assert "kube-controller" not in processes(davit)
    assert listed(davit)[0]["serverVersion"].startswith("v1.29.")
    rules = kubectl(davit, "get", "validatingwebhookconfiguration/00-davit-guards", "-o", "json")
    assert '"pods"' in rules and '"services"' not in rules
    succeed(davit, "down")
    up(davit, "--openshift", "--controllers", "-garbagecollector")
    (manager,) = processes(davit)["kube-controller"]
    with open(f"/proc/{manager}/cmdline") as words:
        chosen = [word for word in words.read().split("\0") if word.startswith("--controllers=")]
    assert chosen[0] == "--controllers=-garbage-collector-controller" and len(chosen) > 10


def test_init_writes_the_same_guards(davit):
    result = davit("init", "new", "--openshift")
    assert EXEMPT in result.stdout and "--controllers all" in result.stdout

    def guards(folder):
        return json.loads(succeed(davit, "explain", "-o", "json", "-c",
                                  f"{folder}/master-config.yaml"))["guards"]

    succeed(davit, "init", "production", "--production")
    on = [guard["name"] for guard in guards("new") if guard["state"] == "on"]
    assert {"SecurityContextConstraint", "Scope", "ExternalIPRanger"} < set(on)
    production = {guard["name"] for guard in guards("production") if guard["state"] == "on"}
    assert production ^ set(on) == {"RouteHostAssignment"}
    assert "ServiceCA" in (davit.folder / "new/master-config.yaml").read_text()
    succeed(davit, "init", "named", "--openshift", "--host=192.0.2.1", "--host=API.shop.example")
    assert "{domain: apps.shop.example}" in (davit.folder / "named/master-config.yaml").read_text()


def test_a_version_is_picked_by_its_number(davit):
    def chosen(*words, **env):
        succeed(davit, "envtest", "assets", *words, env=env)
        return (davit.folder / "assets/kube-apiserver").read_text()

    def install(folder, version):
        (davit.folder / folder).mkdir(parents=True)
        script(davit.folder / folder / "kube-apiserver",
               f'[ "$1" != --version ] || exec echo Kubernetes v{version}\n'
               f'exec {apiserver("1.29")} "$@"')
        (davit.folder / folder / "etcd").symlink_to(BINARIES / "etcd")
        return folder

    store = "home/.local/share/kubebuilder-envtest/k8s"
    old, new = (install(f"{store}/{one}-linux-amd64", one) for one in ("1.28.9", "1.28.10"))
    local = install("bin/k8s/1.27.1-linux-amd64", "1.27.1")
    own = install("home/.local/share/davit/1.26", "1.26.5")
    for version, folder in [("1.28", new), ("v1.28.x", new), ("1.28.9", old), ("1.27", local),
                            ("1.26.5", own)]:
        text = chosen("--kubernetes", version)
        assert f"{folder}/kube-apiserver" in text and f"{folder}/etcd" in text
    assert new in chosen("--kubernetes", "1.28", DAVIT_APISERVER=str(apiserver("1.25")))
    assert "1.25/" in chosen("--apiserver", apiserver("1.25"), DAVIT_KUBERNETES="1.28")

    missing = davit("exec", "--kubernetes", "1.2", "--", "true")
    assert missing.returncode == 1 and "setup-envtest use 1.2.x" in missing.stderr
    assert all(version in missing.stderr for version in ("1.26.5", "1.27.1", "1.28.9", "1.28.10"))
    for bad in ("1", "latest", "1.29.", "1..29", "1.29.4.1", "../1.29"):
        assert "write it like 1.29" in davit("up", "--kubernetes", bad).stderr
    assert davit("up", "--kubernetes", "1.29", "--apiserver", "x").returncode == 2


@pytest.fixture
def kubebuilder(davit):
    """config/crd, as kubebuilder writes it."""
    def patch(**more):
        return {key: WIDGETS[key] for key in ("apiVersion", "kind")} | {
            "metadata": {"name": "widgets.example.com", **more}}

    davit.write(WIDGETS, "config/crd/bases/example.com_widgets.yaml")
    davit.write(patch(labels={"patched": "yes"}), "config/crd/label.yaml")
    davit.write(patch(annotations={"unused": "yes"}), "config/crd/patches/webhook_in_widgets.yaml")
    davit.write({"nameReference": [{"kind": "Service"}]}, "config/crd/kustomizeconfig.yaml")
    davit.write("resources:\n- bases/example.com_widgets.yaml\npatchesStrategicMerge:\n"
                "- label.yaml\n#- patches/webhook_in_widgets.yaml\n#configurations:\n"
                "#- kustomizeconfig.yaml\n", "config/crd/kustomization.yaml")
    return "config/crd"


def test_a_kustomization_is_built_or_else_passed_over(davit, kubebuilder):
    def labels(*words):
        result = davit("exec", "--strict", *words, "--", "kubectl", "get", "crd",
                       "widgets.example.com", "-o", "jsonpath={.metadata.labels}")
        assert result.returncode == 0, result.stderr
        return result.stdout, result.stderr

    assert labels("--kustomize", kubebuilder) == ('{"patched":"yes"}', "")
    davit.write({"resources": ["../crd"]}, "config/default/kustomization.yaml")
    found, said = labels("--manifests", "config")
    assert found == "" and said.count("\n") == 1 and "--kustomize" in said
    empty = davit("exec", "--strict", "--manifests", "config/default", "--", "true")
    assert empty.returncode == 1 and empty.stderr.count("--kustomize") == 1
    assert_nothing_is_left(davit)


def test_what_a_kustomization_lists_as_a_resource_is_never_passed_over(cluster, davit):
    davit.write({"resources": ["odd_patch.yaml", "patches"]}, "m/kustomization.yaml")
    for name in ("odd_patch.yaml", "patches/a.yaml", "../n/patches/b.yaml"):
        davit.write({"kind": "Broken"}, f"m/{name}")
    said = cluster.command("check", words=["--manifests", "m", "--manifests", "n"]).stderr
    assert said.count("has no apiVersion; add it") == 3 and said.count("--kustomize") == 1
    said = cluster.command("check", words=["--manifests", "m/kustomization.yaml"]).stderr
    assert "error" in said and "--kustomize" in said
    for text, cause in [("resources: [", "taken for objects"), ("a:\xa0b\nc: d\n", "U+00A0")]:
        davit.write(text, "broken/kustomization.yaml")
        assert cause in cluster.command("check", words=["--manifests", "broken"]).stderr


def test_a_kustomization_that_does_not_build_is_named(davit):
    davit.write({"resources": ["absent.yaml"]}, "broken/kustomization.yaml")
    result = davit("exec", "--kustomize", "broken", "--", "true")
    assert result.returncode == 1 and result.stderr.count("\n") == 1
    assert "--kustomize broken: kubectl kustomize" in result.stderr
    assert "absent.yaml" in result.stderr
    assert "not a folder" in davit("up", "--kustomize", "broken/kustomization.yaml").stderr
    assert_nothing_is_left(davit)


@pytest.mark.parametrize("command", [["exec", "--", "touch", "ran"], ["up"], ["pool", "1"]],
                         ids=lambda words: words[0])
def test_a_refused_manifest_fails_the_cluster(davit, command):
    refused = davit.write({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "A_"}})
    result = davit(command[0], "--manifests", refused, *command[1:])
    assert result.returncode == 1 and "ConfigMap A_" in result.stderr
    assert "has refused a manifest" in result.stderr and not (davit.folder / "ran").exists()
    assert_nothing_is_left(davit)


def test_manifests_come_in_any_order_and_an_unreadable_one_is_refused(davit):
    def thing(kind, **fields):
        return {"apiVersion": "scheduling.k8s.io/v1", "kind": kind, "metadata": {"name": "late"},
                **fields}

    manifests = [pod(priorityClassName="late"), thing("PriorityClass", value=1)]
    result = davit("exec", "--strict", "--manifests", davit.write(yaml.safe_dump_all(manifests)),
                   "--", "kubectl", "get", "pod", "p")
    assert (result.returncode, result.stderr) == (0, "")
    result = davit("exec", "--manifests", davit.write("a: [", "bad.yaml"), "--", "true")
    assert result.returncode == 1 and "bad.yaml" in result.stderr
