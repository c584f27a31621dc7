"""OpenShift's roles, and --manifests."""
import json
import re

import pytest
import yaml

import certificates
from harness import WEBHOOKS, crd, dead_webhook, wait_for
from sharing import SharedCluster

RBAC = "/apis/rbac.authorization.k8s.io/v1"
AUTOUPDATE = "rbac.authorization.kubernetes.io/autoupdate"
# With no bad object, whose retries would make up for a missing one.
FEW = ["--manifests", "few"]
ODD_TEXT = "a \x85 b\x7f \u2028 \u2029 \ufeff\uffff \xa0\u20ac\U0001f600"


def config_map(name, namespace=None, **fields):
    metadata = {"name": name, **({"namespace": namespace} if namespace else {})}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, **fields}


def widget(name, kind="Widget"):
    return {"apiVersion": "example.com/v1", "kind": kind,
            "metadata": {"name": name, "namespace": "shop"}, "size": 3}


@pytest.fixture(scope="module")
def shared(module_davit):
    write = module_davit.write
    # The names put each file before what it depends on.
    write(yaml.safe_dump_all([widget("first"), None, widget("second")]), "m/a-widgets.yaml")
    write(json.dumps({"kind": "List", "items": [
        config_map("listed", "shop", data={"on": "yes"}), config_map("plain"),
        config_map("odd", data={"text": ODD_TEXT})]}), "m/b-list.json")
    write(json.dumps(config_map("unescaped", data={"text": ODD_TEXT}), ensure_ascii=False),
          "m/b-unescaped.json")
    write(crd("widgets.example.com", "Widget"), "m/sub/c-crd.yml")
    write({"apiVersion": "v1", "kind": "Namespace",
           "metadata": {"name": "shop", "resourceVersion": "1", "uid": "elsewhere"}}, "m/d.yaml")
    write("not: [a manifest", "m/README.md")
    write(yaml.safe_dump_all([
        config_map("typo", dta={}),
        config_map("binary", binaryData={"a": "!"}),
        config_map("../../../../escape?x="),
        config_map("homeless", "later"),
        widget("early", "Gadget"),
        *(crd(f"{name}.rivals.example.com", "Rival") for name in ("firsts", "seconds")),
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"},
         "stringData": {"password": 987654321}},
        config_map("after-the-bad-ones"),
    ]), "bad/objects.yaml")
    write(config_map("early"), "few/a.yaml")
    return SharedCluster(module_davit)


@pytest.fixture(scope="module")
def served(shared):
    """The tests that restart it come after those that use this."""
    shared.serve(words=["--manifests", "m", "--manifests", "bad"])
    shared.at_ready = shared.request("GET", "/apis/example.com/v1/widgets")
    return shared


def test_a_crd_and_its_objects_are_there_when_davit_reports_ready(served):
    status, widgets, _ = served.at_ready
    assert status == 200
    assert [(w["metadata"]["name"], w["size"]) for w in widgets["items"]] == [
        ("first", 3), ("second", 3)]
    assert "README" not in served.server.log


def test_lists_are_applied_and_the_namespace_defaults(served):
    listed = served.request("GET", "/api/v1/namespaces/shop/configmaps/listed")[1]
    assert listed["data"] == {"on": "yes"}
    assert [(m["manager"], m["operation"]) for m in listed["metadata"]["managedFields"]] == [
        ("davit", "Apply")]
    served.kubectl("get", "configmap", "plain", "after-the-bad-ones")


@pytest.mark.parametrize("name", ["odd", "unescaped"])
def test_text_that_yaml_would_change_is_stored_as_written(served, name):
    stored = served.request("GET", f"/api/v1/namespaces/default/configmaps/{name}")[1]
    assert stored["data"] == {"text": ODD_TEXT}


@pytest.mark.parametrize("pattern", [
    r"bad/objects.yaml:1: ConfigMap typo: .*dta",
    r"ConfigMap binary: .*base64",
    r"ConfigMap \.\./\.\./\.\./\.\./escape\?x=: ",
    r'ConfigMap later/homeless: namespaces "later" not found',
    r"Gadget shop/early: the server does not serve kind Gadget in example.com/v1",
    r"CustomResourceDefinition \w+.rivals.example.com: .*already in use",
    r"Secret s: the server finds it invalid",
])
def test_a_bad_object_is_named_once_and_does_not_hold_up_readiness(served, pattern):
    assert len(re.findall(pattern, "\n".join(served.server.own_lines))) == 1
    status, text, _ = served.server.status("/readyz?verbose")
    assert re.search(pattern, text)
    assert status == 200 and "987654321" not in text + "".join(served.server.own_lines)


def test_an_object_is_applied_once_what_it_waited_for_is_there(served):
    assert "Gadget" in served.server.status("/readyz?verbose")[1]
    served.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
                  crd("gadgets.example.com", "Gadget"))
    wait_for(lambda: served.request(
        "GET", "/apis/example.com/v1/namespaces/shop/gadgets/early")[0] == 200, "the gadget")
    wait_for(lambda: "Gadget" not in served.server.status("/readyz?verbose")[1], "the notice to go")


@pytest.mark.parametrize("user, group, allowed, refused", [
    ("alice", "system:cluster-admins", ["GET /api/v1/secrets", "DELETE /api/v1/nodes"], []),
    ("system:admin", "none", ["GET /api/v1/secrets"], []),
    ("bob", "system:cluster-readers",
     ["GET /api/v1/pods", "GET /api/v1/nodes", "GET /apis/apps/v1/deployments"],
     ["GET /api/v1/secrets", "GET /api/v1/namespaces/default/secrets/s", "DELETE /api/v1/nodes",
      "GET /api/v1/namespaces/default/pods/p/exec", "GET /api/v1/nodes/n/proxy/"]),
    ("carol", "none", [f"GET {RBAC}/clusterroles"], ["GET /api/v1/pods"]),
])
def test_openshifts_groups_have_their_rights(served, user, group, allowed, refused):
    identity = certificates.issue(served, group, groups=[group], common_name=user)
    statuses = [served.request(*call.split(), identity=identity)[0] for call in allowed + refused]
    assert statuses == [200] * len(allowed) + [403] * len(refused)


def test_a_sudoer_may_act_as_the_admin(served):
    served.kubectl("create", "clusterrolebinding", "d", "--clusterrole=sudoer", "--user=dave")
    dave = certificates.issue(served, "dave")
    wait_for(lambda: served.request("GET", "/api/v1/secrets", identity=dave,
                                    headers={"Impersonate-User": "system:admin"})[0] == 200, "sudo")
    assert served.request("GET", "/api/v1/secrets", identity=dave)[0] == 403


def test_everyone_may_list_projects_once_that_api_is_registered(served):
    def status():
        return served.request("GET", "/apis/project.openshift.io/v1/projects",
                              headers={"Impersonate-User": "guest"})[0]

    assert status() == 403
    projects = crd("projects.project.openshift.io", "Project", "Cluster")
    served.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", projects)
    wait_for(lambda: status() == 200, "the rule")


def test_a_restart_adds_what_is_missing_and_respects_an_opt_out(shared):
    shared.serve_somehow()
    untouched = shared.request("GET", f"{RBAC}/clusterroles/cluster-reader")[1]
    extra = {"apiGroup": "rbac.authorization.k8s.io", "kind": "User", "name": "extra"}
    shared.change("PATCH", f"{RBAC}/clusterrolebindings/cluster-admins", {"subjects": [extra]})
    shared.change("PATCH", f"{RBAC}/clusterroles/sudoer",
                  {"metadata": {"annotations": {AUTOUPDATE: "false"}}, "rules": []})
    shared.kubectl("delete", "clusterrole/basic-user", "clusterrolebinding/cluster-readers")
    shared.kubectl("create", "clusterrolebinding", "cluster-readers", "--clusterrole=view")
    shared.kubectl("delete", "clusterrolebinding/basic-users")
    shared.create(WEBHOOKS, dead_webhook("rbac.authorization.k8s.io", "clusterrolebindings"))

    server = shared.restart(words=FEW).wait_ready()
    subjects = shared.request("GET", f"{RBAC}/clusterrolebindings/cluster-admins")[1]["subjects"]
    assert [s["name"] for s in subjects] == ["extra", "system:cluster-admins", "system:admin"]
    assert not shared.request("GET", f"{RBAC}/clusterroles/sudoer")[1]["rules"]
    assert shared.request("GET", f"{RBAC}/clusterroles/basic-user")[0] == 200
    assert shared.request("GET", f"{RBAC}/clusterroles/cluster-reader")[1] == untouched
    assert "ClusterRoleBinding cluster-readers: binds role view" in server.log
    assert "ClusterRoleBinding basic-users: " in server.log
    shared.change("DELETE", f"{WEBHOOKS}/dead")
    wait_for(lambda: shared.request("GET", f"{RBAC}/clusterrolebindings/basic-users")[0] == 200,
             "a retry of the refused binding")


def test_an_object_that_a_policy_refuses_is_tried_again(shared):
    policies = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolic"
    path = "/api/v1/namespaces/default/configmaps"
    server = shared.serve(words=FEW)
    shared.create(f"{policies}ies", {"metadata": {"name": "no"}, "spec": {
        "validations": [{"expression": "object.metadata.name != 'late'"}],
        "matchConstraints": {"resourceRules": [{
            "apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"],
            "resources": ["configmaps"]}]}}})
    shared.create(f"{policies}ybindings", {
        "metadata": {"name": "no"}, "spec": {"policyName": "no", "validationActions": ["Deny"]}})
    wait_for(lambda: shared.request("POST", f"{path}?dryRun=All", config_map("late"))[0] == 422,
             "the policy")
    shared.davit.write(config_map("late"), "few/a.yaml")
    server.reload()
    server.wait_for_log("ValidatingAdmissionPolicy 'no'")
    shared.change("DELETE", f"{policies}ybindings/no")
    wait_for(lambda: shared.request("GET", f"{path}/late")[0] == 200, "the object", 30)


def test_check_reads_the_manifests_too(cluster, davit):
    result = cluster.command("check", words=["--manifests", "absent"])
    assert result.returncode == 1 and "--manifests: read absent: No such file" in result.stderr
    result = cluster.command("check", words=["--apiservices", davit.write(config_map("a"))])
    assert result.returncode == 1 and "ConfigMap a: not an APIService" in result.stderr


def test_an_object_that_another_would_replace_is_refused(cluster, davit):
    def check(*objects):
        return cluster.command("check", words=["--strict", "--manifests", davit.write([*objects])])

    first = config_map("a", data={"k": "1"})
    result = check(first, config_map("a", "default", data={"k": "2"}))
    assert result.returncode == 1 and "ConfigMap default/a: would replace" in result.stderr
    assert check(first, first, config_map("a", "other"), widget("a")).returncode == 0


@pytest.mark.parametrize("indent", [None, 0, 2])
def test_a_stream_of_json_objects_is_read_whole(cluster, davit, indent):
    objects = [config_map("a", data={"k": '\\"}\n{'}), config_map("b"), {"kind": "Last"}]
    lines = [json.dumps(each, indent=indent) for each in objects]
    result = cluster.command("check", words=["--manifests", davit.write("\n".join(lines))])
    last = "\n".join(lines[:2]).count("\n") + 2
    assert result.stderr.count("\n") == 1 and f":{last}: Last: has no apiVersion" in result.stderr
