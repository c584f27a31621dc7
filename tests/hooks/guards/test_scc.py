"""Security context constraints on a real server, old and new."""
import http.server
import json
import os
import re
import signal
import ssl
import subprocess
import threading
from base64 import b64encode

import pytest
import yaml

import certificates
import quotas
from harness import BINARIES, SHARED, apiserver, free_port, wait_for
from sccs import (AS_DAVIT, DEV, GROUPS, LEVEL, MUTATING, ON, RBAC, REFUSAL, SCCS, UIDS, VALIDATING,
                  let_everyone_make_pods, namespace, pod, privileged, scc, verdict)


@pytest.fixture(scope="module", params=["1.25", "1.34"])
def served(module_davit, request):
    cluster = module_davit.init(f"cluster-{request.param}")
    cluster.audit = cluster.folder / "audit.log"
    audit = {"auditConfig": {"enabled": True, "auditFilePath": str(cluster.audit)}}
    cluster.server = cluster.run(ON, audit, words=["--apiserver", apiserver(request.param)],
                                 status=True)
    let_everyone_make_pods(cluster)
    yield cluster
    cluster.server.stop()


def test_a_pod_in_a_brand_new_namespace_gets_its_ranges_and_a_privileged_one_is_refused(served):
    pods = namespace(served, "new")
    made = served.create(pods, pod(), headers=DEV)
    given = served.request("GET", "/api/v1/namespaces/new")[1]["metadata"]["annotations"]
    first = int(given[UIDS].removesuffix("/10000"))
    assert given[GROUPS] == given[UIDS] and made["spec"]["securityContext"] == {
        "fsGroup": first, "seLinuxOptions": {"level": given[LEVEL]},
        "seccompProfile": {"type": "RuntimeDefault"}}
    assert made["spec"]["containers"][0]["securityContext"]["runAsUser"] == first

    status, reply, _ = served.request("POST", pods, privileged("q"), headers=DEV)
    assert status == 403 and "provider privileged" not in reply["message"]
    assert (f'pods "q" is forbidden: {REFUSAL}: [provider restricted-v2: '
            ".containers[0].privileged: Invalid value: true: Privileged") in reply["message"]

    events = [json.loads(line) for line in served.audit.open() if '/new/pods"' in line]
    notes = next(event["annotations"] for event in events if event["stage"] == "ResponseComplete")
    assert notes["validate.guards.davit.invalid/scc"] == "restricted-v2"
    assert "the requester may use it" in notes["validate.guards.davit.invalid/scc-reason"]
    metrics = served.server.status("/metrics")[1]
    labels = '{guard="SecurityContextConstraint",phase="mutate",result="denied"}'
    assert f"davit_guard_decisions_total{labels} 1\n" in metrics
    assert f"davit_guard_decision_seconds_count{labels} 1\n" in metrics


def test_oc_grants_an_scc_and_takes_it_away(served):
    def oc(*words):
        subprocess.run([BINARIES / "oc", "--kubeconfig", served.kubeconfig, "-n", "oc", "adm",
                        "policy", *words], env=served.davit.env, check=True, capture_output=True)

    pods = namespace(served, "oc")
    root = pod(context={"runAsUser": 0}, serviceAccountName="app")
    for subject in (["dev"], ["-z", "app"]):
        assert REFUSAL in verdict(served, pods, root)
        oc("add-scc-to-user", "anyuid", *subject)
        assert verdict(served, pods, root) == "anyuid"
        oc("remove-scc-from-user", "anyuid", *subject)
        wait_for(lambda: REFUSAL in verdict(served, pods, root), "the removal", seconds=5)


def test_exempt_namespaces_and_windows_pods_are_not_judged(served):
    opted_out = "security.openshift.io/disable-securitycontextconstraints"
    pods = namespace(served, "opted-out", {opted_out: "true"})
    for exempt in (pods, "/api/v1/namespaces/default/pods",
                   namespace(served, "early", {"openshift.io/run-level": "1"})):
        assert verdict(served, exempt, privileged()) == "unjudged"
    served.change("PATCH", "/api/v1/namespaces/opted-out", {"metadata": {"labels": None}})
    wait_for(lambda: REFUSAL in verdict(served, pods, privileged()), "the label's removal")
    assert verdict(served, pods, pod(os={"name": "windows"})) == "unjudged"
    forged = pod(context={"privileged": True}, annotations={"openshift.io/scc": "privileged"})
    forged["metadata"]["labels"] = {opted_out: "true", "openshift.io/run-level": "0"}
    assert REFUSAL in verdict(served, pods, forged)


def test_updates_debugging_and_exec_need_an_scc_that_the_pod_fits(served):
    def patch(name, body):
        return served.request("PATCH", f"{pods}/{name}", body, headers=DEV)[1]

    def debugger(**context):
        return {"spec": {"ephemeralContainers": [
            {"name": "debug", "image": "image", "securityContext": context}]}}

    pods = namespace(served, "updates")
    served.create(pods, privileged("admins"))
    served.create(pods, pod("own"), headers=DEV)
    label = {"metadata": {"labels": {"a": "b"}}}
    assert patch("own", label)["kind"] == "Pod" and REFUSAL in patch("admins", label)["message"]
    assert patch("admins", {"metadata": {"finalizers": ["example.com/a"]}})["kind"] == "Pod"
    required = {"metadata": {"annotations": {"openshift.io/required-scc": "restricted-v2"}}}
    assert "invalid change of required" in patch("own", required)["message"]

    assert REFUSAL in patch("own/ephemeralcontainers", debugger(privileged=True))["message"]
    (debug,) = patch("own/ephemeralcontainers", debugger())["spec"]["ephemeralContainers"]
    assert debug["securityContext"]["capabilities"] == {"drop": ["ALL"]}

    for action in ("exec", "attach"):
        def connect(name):
            path = f"{pods}/{name}/{action}?stdout=1&command=sh"
            return served.request("POST", path, headers=DEV)[1]["message"]
        assert f"{action} operation is not allowed because" in connect("admins")
        assert "does not have a host assigned" in connect("own")
        assert 'pods "absent" not found' in connect("absent")


def test_scc_objects_are_defaulted_validated_and_used_at_once(served):
    pods = namespace(served, "objects")
    status, reply, _ = served.request("POST", SCCS, scc("bad", priority=-1))
    assert status == 422 and "priority cannot be negative" in reply["message"]
    made = served.create(SCCS, scc("own", users=["own"], volumes=["nfs", "hostPath"]))
    assert (made["volumes"], made["fsGroup"]) == (["nfs"], {"type": "RunAsAny"})
    wanting = pod(annotations={"openshift.io/required-scc": "own"})
    assert verdict(served, pods, wanting, {"Impersonate-User": "own"}) == "own"
    assert "not usable by user or serviceaccount" in verdict(served, pods, wanting)

    # OpenShift stores this one too, and then refuses every pod.
    served.create(SCCS, scc("broken", priority=99, users=["dev"], allowPrivilegedContainer=True,
                            runAsUser={"type": "MustRunAs"}))
    served.server.wait_for_log("SecurityContextConstraints broken: admits no pod: runAsUser")
    assert verdict(served, pods, pod()) == "restricted-v2"
    assert "provider broken: the SCC is invalid" in verdict(served, pods, privileged())
    for name in ("own", "broken", "restricted-v2"):
        served.change("DELETE", f"{SCCS}/{name}")
    assert verdict(served, pods, pod()) == "restricted-v2"
    assert 'the required SCC "own"' in verdict(served, pods, wanting)


def test_a_malformed_range_is_named_and_its_repair_counts_at_once(served):
    pods = namespace(served, "ranges", annotations={UIDS: "1000", LEVEL: "s0:c900,c1"})
    assert f"annotation {UIDS} of namespace ranges is malformed" in verdict(served, pods, pod())
    served.change("PATCH", pods.removesuffix("/pods"), {"metadata": {"annotations": {UIDS: "9/9"}}})
    assert verdict(served, pods, pod()) == "restricted-v2"


class Injector(http.server.BaseHTTPRequestHandler):
    """Adds a sidecar with the security context that the pod's annotation asks for."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["request"]
        annotations = request["object"]["metadata"]["annotations"]
        containers = request["object"]["spec"]["containers"]
        context = json.loads(annotations["add"])
        patch = [{"op": "add", "path": "/spec/containers/-", "value": {
            "name": "sidecar", "image": "image", "securityContext": context}}]
        if len(containers) > 1:
            # Called once more, after davit's last mutation.
            patch = [{"op": "add", "path": "/spec/hostPID", "value": "late" in annotations}]
        body = json.dumps({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview",
                           "response": {"uid": request["uid"], "allowed": True,
                                        "patchType": "JSONPatch",
                                        "patch": b64encode(json.dumps(patch).encode()).decode()}})
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(body.encode())


@pytest.fixture
def injector(served):
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(certificates.issue(served, "injector", hosts=["localhost"]))
    with http.server.ThreadingHTTPServer(("127.0.0.1", free_port()), Injector) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        served.create(MUTATING.rpartition("/")[0], {"metadata": {"name": "injector"}, "webhooks": [{
            "name": "injector.example.com", "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "reinvocationPolicy": "IfNeeded", "namespaceSelector": {"matchLabels": {"mesh": "on"}},
            "clientConfig": {"url": f"https://localhost:{server.server_port}",
                             "caBundle": b64encode((served.pki / "ca.crt").read_bytes()).decode()},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"],
                       "resources": ["pods"]}]}]})
        yield
        server.shutdown()


def test_an_injected_sidecar_gets_its_defaults_and_slips_no_privilege_in(served, injector):
    pods = namespace(served, "mesh", {"mesh": "on", "team": "mesh"})
    quotas.create(served, "mesh", {"pods": "1"})
    sly = pod(annotations={"add": '{"privileged": true}'})
    wait_for(lambda: ".containers[1].privileged" in verdict(served, pods, sly), "the injector")

    # Only validation sees this one, side by side with quota, which must not charge for it.
    late = pod(annotations={"add": "{}", "late": ""})
    assert ".spec.hostPID" in served.request("POST", pods, late, headers=DEV)[1]["message"]
    main, sidecar = served.create(pods, pod(annotations={"add": "{}"}), DEV)["spec"]["containers"]
    assert sidecar["securityContext"] == main["securityContext"] != {}


def test_a_stalled_davit_lets_nothing_through(served):
    pods = namespace(served, "stalled")
    os.kill(served.server.process.pid, signal.SIGSTOP)
    try:
        status, reply, _ = served.request("POST", pods, privileged(), headers=DEV)
        served.create("/api/v1/namespaces/stalled/configmaps", {"metadata": {"name": "no-call"}})
    finally:
        os.kill(served.server.process.pid, signal.SIGCONT)
    assert status == 500 and "failed calling webhook" in reply["message"], reply
    assert served.request("GET", pods)[1]["items"] == []


@pytest.mark.parametrize("path", [MUTATING, VALIDATING], ids=["mutating", "validating"])
def test_a_changed_or_deleted_registration_is_put_back(served, path):
    wanted = served.request("GET", path)[1]["webhooks"]
    change = {"webhooks": [{**each, "failurePolicy": "Ignore"} for each in wanted]}
    assert served.request("PATCH", path, change, headers=AS_DAVIT)[0] == 200
    wait_for(lambda: served.request("GET", path)[1]["webhooks"] == wanted, "the repair")
    assert served.request("DELETE", path, headers=AS_DAVIT)[0] == 200
    wait_for(lambda: served.request("GET", path)[1].get("webhooks") == wanted, "its return")
    pods = namespace(served, path.split("/")[4])
    wait_for(lambda: verdict(served, pods, pod()) == "restricted-v2", "the rules")
    assert REFUSAL in verdict(served, pods, privileged())


def test_the_standard_objects_are_openshifts(served):
    def essence(value):
        if not isinstance(value, dict):
            return list(map(essence, value)) if isinstance(value, list) else value
        return {key: essence(each) for key, each in value.items() if each and key != "metadata"}

    reference = SHARED / "reference/standard-sccs.yaml"
    if not reference.exists():
        pytest.skip("../shared is not there")
    for wanted in filter(None, yaml.safe_load_all(reference.read_text())):
        is_scc = wanted["kind"] == "SecurityContextConstraints"
        collection = SCCS if is_scc else f"{RBAC}/{wanted['kind'].lower()}s"
        stored = served.request("GET", f"{collection}/{wanted['metadata']['name']}")[1]
        if served.request("GET", "/version")[1]["minor"] == "25":  # which goes with 4.12
            if re.search("-v3|nested-container|anyuid-v2", wanted["metadata"]["name"]):
                assert stored["reason"] == "NotFound"
                continue
            if is_scc:
                wanted["volumes"] = [each for each in wanted["volumes"]
                                     if each not in ("csi", "image")]
        defaults = {"userNamespaceLevel": "AllowHostLevel"} if is_scc else {}
        assert essence(stored) == essence({**defaults, **wanted})
