"""What all hooks get from hooks/common: retries, and updates of davit's own objects."""
import re

from guards import configured
from harness import DAVIT, ROOT, arguments, wait_for
from releases import released_program
from sccs import ON, SCCS

CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
QUOTA_CRD = f"{CRDS}/clusterresourcequotas.quota.openshift.io"
APPLIED_CRD = f"{CRDS}/appliedclusterresourcequotas.quota.openshift.io"
SCC_CRD = f"{CRDS}/securitycontextconstraints.security.openshift.io"
SERVICES = "/api/v1/namespaces/default/services"
MINE = {"labels": {"team": "a"}, "annotations": {"kubernetes.io/description": "mine"}}
NEWER = "9.9.9"


def test_no_hook_starts_a_watch_or_sorts_replies_itself():
    plumbing = re.compile(r"\b(watch_start|404|409|REPLY_ABSENT|REPLY_CONFLICT)\b")
    found = {str(path.relative_to(ROOT)) for path in (ROOT / "hooks").rglob("*.c")
             if path.parent.name != "common" and plumbing.search(path.read_text())}
    assert found == {"hooks/quota/ledgers.c"}


def test_an_object_that_got_a_server_error_or_was_invalid_is_tried_again(cluster, davit):
    def service(name, **port):
        return {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name},
                "spec": {"type": "NodePort", "ports": [{"port": 80, **port}]}}

    def exists(name):
        return cluster.request("GET", f"{SERVICES}/{name}")[0] == 200

    manifests = davit.write([service("first"), service("any"), service("named", nodePort=30000)])
    server = cluster.run(arguments(service_node_port_range="30000-30000"),
                         words=["--manifests", manifests])
    assert re.search(r"Service any: .*HTTP 500", server.log)
    assert re.search(r"Service named: .*HTTP 422", server.log)
    holder, waiting = "first", {"any", "named"}
    while waiting:
        cluster.change("DELETE", f"{SERVICES}/{holder}")
        (holder,) = wait_for(lambda: list(filter(exists, waiting)), "another try", 30)
        waiting.remove(holder)


def make_newer(davit):
    """The same program, with a later version and other text in its CRDs and SCCs."""
    program = DAVIT.read_bytes()
    version = davit("--version").stdout.split()[1].encode()
    for old, new in ((version + b"\0", NEWER.encode().ljust(len(version) + 1, b"\0")),
                     (b"shortNames: [clusterquota]", b"shortNames: [newerofquota]"),
                     (b"shortNames: [scc]", b"shortNames: [new]"),
                     (b"          status: {type: object, x", b"          added1: {type: object, x"),
                     (b"[KILL, MKNOD, SETUID, SETGID]", b"[KILL, CHOWN, SETUID, SETGID]")):
        assert old in program
        program = program.replace(old, new)
    path = davit.write(program, "newer/davit")
    path.chmod(0o755)
    return path


def test_a_newer_davit_updates_only_what_davit_made_and_an_older_one_leaves_it(cluster, davit):
    def start(program, *overlays):
        with davit.using(program):
            return cluster.run(*overlays)

    def read(path):
        return cluster.request("GET", path)[1]

    def stored():
        return {item["metadata"]["name"]: item
                for path in (CRDS, SCCS) for item in read(path)["items"]}

    def is_updated(scc):
        return "CHOWN" in read(f"{SCCS}/{scc}")["requiredDropCapabilities"]

    # The first release makes the quota's CRD, and the second the SCCs and the other CRDs.
    start(released_program("0.1.0")).stop()
    server = start(released_program("0.2.0"), ON, configured("RestrictSubjectBindings"))
    cluster.change("PATCH", APPLIED_CRD, {"spec": {"names": {"shortNames": ["mine"]}}})
    cluster.change("PATCH", f"{SCCS}/nonroot", {"users": ["alice"]})
    cluster.change("PATCH", f"{SCCS}/hostnetwork", {"allowHostPorts": None})
    cluster.change("PATCH", f"{SCCS}/restricted", {"metadata": MINE})
    wait_for(lambda: read(APPLIED_CRD)["status"]["acceptedNames"].get("shortNames"), "the name")
    before = stored()
    server.stop()

    server = start(DAVIT, ON)
    assert stored() == before
    cluster.change("DELETE", f"{SCCS}/hostaccess")
    made = wait_for(lambda: stored().get("hostaccess"), "a new SCC")
    assert made["metadata"]["annotations"]["davit-version"] == davit("--version").stdout.split()[1]
    server.stop()

    server = start(make_newer(davit), ON)
    for path, name in ((QUOTA_CRD, "newerofquota"), (SCC_CRD, "new")):
        wait_for(lambda: read(path)["status"]["acceptedNames"]["shortNames"] == [name], name)
        assert read(path)["metadata"]["annotations"]["davit-version"] == NEWER
    assert is_updated("restricted") and is_updated("hostaccess")
    after = stored()
    for part, pairs in MINE.items():
        assert pairs.items() <= after["restricted"]["metadata"][part].items()
    for name in ("nonroot", "hostnetwork", APPLIED_CRD.rpartition("/")[2]):
        assert after[name] == before[name]
    server.stop()

    start(DAVIT, ON)
    assert stored() == after
