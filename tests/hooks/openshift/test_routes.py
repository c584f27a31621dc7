"""Routes on a real server. The rules of the guards and of the router have tables in C."""
import json
import subprocess

from apiservices import APISERVICES
from cluster_commands import up
from guards import configured, manifest
from harness import BINARIES, wait_for

ROUTES = "/apis/route.openshift.io/v1/namespaces/default/routes"
CRD = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/routes.route.openshift.io"
REGISTRATION = "/apis/admissionregistration.k8s.io/v1/{}webhookconfigurations/00-davit-guards"
APISERVICE = "v1.route.openshift.io"


def test_a_namespaces_admin_exposes_a_service_and_the_older_claim_is_admitted(davit):
    kubeconfig = up(davit, "--openshift")["kubeconfig"]

    def oc(line, user=None, check=True):
        words = [*line.split(), *(["--as", user] if user else [])]
        result = subprocess.run([BINARIES / "oc", "--kubeconfig", kubeconfig, *words],
                                env=davit.env, capture_output=True, text=True, timeout=60)
        assert not check or result.returncode == 0, result.stderr
        return result.stdout + result.stderr

    def reasons():
        found = {}
        for route in json.loads(oc("get routes -A -o json"))["items"]:
            for ingress in route.get("status", {}).get("ingress", []):
                found[route["metadata"]["name"]] = ingress["conditions"][0].get("reason")
        return found

    oc("create namespace shop")
    for role in "admin", "edit", "view":
        oc(f"-n shop create rolebinding {role} --clusterrole {role} --user {role}")
    wait_for(lambda: "yes" in oc("-n shop auth can-i create routes", "admin", False), "the roles")
    oc("-n shop create service clusterip web --tcp 80:8080", "admin")
    oc("-n shop expose service web", "admin")
    oc("-n shop create route edge first --service web --hostname a.example --path /a", "edit")
    oc("-n default create route passthrough second --service web --port 443 --hostname a.example")
    header, first, web = map(str.split, oc("-n shop get routes", "view").splitlines())
    assert header == ["NAME", "HOST/PORT", "PATH", "SERVICES", "PORT", "TERMINATION", "WILDCARD"]
    assert first == ["first", "a.example", "/a", "web", "80-8080", "edge", "None"]
    assert web[1].startswith("web-shop.")

    move = '-n shop patch route web --type merge -p {"spec":{"host":"b.example"}}'
    assert "you do not have permission" in oc(move, "admin", False)
    assert "forbidden" in oc("-n shop delete route web", "view", False)
    status = "-n shop auth can-i update routes --subresource status"
    assert [oc(status, user, False).strip() for user in ("admin", "edit")] == ["yes", "no"]

    wait_for(lambda: reasons() == {"web": None, "first": None, "second": "HostAlreadyClaimed"},
             "the router")
    assert "exposed on router default" in oc("-n shop describe route first", "admin")
    oc("-n shop delete route first", "admin")
    wait_for(lambda: reasons() == {"web": None, "second": None}, "the freed host")


def test_no_rule_is_registered_while_another_server_has_routes_and_none_gets_past(davit, cluster):
    def groups():
        return {group for phase in ("mutating", "validating")
                for webhook in cluster.request("GET", REGISTRATION.format(phase))[1]["webhooks"]
                for rule in webhook["rules"] for group in rule["apiGroups"]}

    def generation():
        return cluster.request("GET", REGISTRATION.format("mutating"))[1]["metadata"]["generation"]

    def create(**spec):
        route = manifest("route.openshift.io/v1", "Route", spec={"to": {"name": "web"}, **spec})
        return cluster.request("POST", f"{ROUTES}?dryRun=All", route)[:2]

    # Its Service does not exist, so nothing is ever dialled.
    elsewhere = manifest("apiregistration.k8s.io/v1", "APIService", APISERVICE, spec={
        "group": "route.openshift.io", "version": "v1", "groupPriorityMinimum": 1000,
        "versionPriority": 1, "service": {"namespace": "default", "name": "absent"}})
    named = configured("route.openshift.io/RouteHostAssignment", {"domain": "apps.example"})
    server = cluster.run(words=["--apiservices", davit.write(elsewhere),
                                "--without", "DefaultRoute", "--without", "ValidateRoute"])
    before = generation()
    server.stop()

    # The one write is that ahead of the server, so there was no rule at any time.
    cluster.run(named)
    assert generation() == before + 1 and "route.openshift.io" not in groups()
    assert cluster.request("GET", CRD)[0] == 404
    cluster.kubectl("delete", "apiservice", APISERVICE, "--wait=false")
    assert "route.openshift.io" in groups()
    wait_for(lambda: create()[0] not in (404, 503), "the CRD")
    assert create()[1]["spec"]["host"] == "x-default.apps.example"
    status, refusal = create(path="api")
    assert status == 422 and "spec.path" in refusal["message"]
    deletion = {"name": "X-A", "action": {"type": "Delete"}}
    assert create(httpHeaders={"actions": {"response": [deletion]}})[0] == 201

    # Now the APIService hides a CRD, which is served from the moment that it goes.
    cluster.change("PATCH", f"{APISERVICES}/{APISERVICE}",
                   {"metadata": {"labels": None}, "spec": elsewhere["spec"]})
    wait_for(lambda: "route.openshift.io" not in groups(), "the rules to go again")
    assert cluster.request("DELETE", f"{APISERVICES}/{APISERVICE}")[0] == 429
    wait_for(lambda: cluster.request("DELETE", f"{APISERVICES}/{APISERVICE}")[0] == 200, "its end")
    assert create(path="api")[0] in (404, 422, 503) and "route.openshift.io" in groups()
