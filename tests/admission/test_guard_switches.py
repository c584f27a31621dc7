"""Which guards a config turns on."""
import pytest

from harness import FORCED_OFF, FORCED_ON, KUBE, MASTER, arguments, nested, plugins
from sccs import HOOK, ON

SCC = "SecurityContextConstraint"
OBJECTS = "security.openshift.io/ValidateSecurityContextConstraints"
ASKING = [plugins({SCC: FORCED_ON}), plugins({f"openshift.io/{SCC}": {}}),
          arguments(enable_admission_plugins=[f"security.openshift.io/{SCC}"]),
          nested("projectConfig.securityAllocator", {"mcsLabelsPerProject": 5})]


@pytest.mark.parametrize("asking", ASKING)
def test_a_guard_is_on_unless_it_is_waived_or_cannot_be_called(davit, asking):
    assert davit.plan(MASTER, asking).findings == []
    for waiver in (SCC, "all"):
        finding = davit.plan(MASTER, asking, words=["--without", waiver]).only("unenforced")
        assert finding["without"] == SCC and "davit can enforce this" in finding["message"]
    plan = davit.plan(MASTER, asking, plugins({"MutatingAdmissionWebhook": FORCED_OFF}))
    assert "one is off" in plan.only("unenforced")["message"]


def test_the_guards_of_scc_objects_follow_the_main_one(davit):
    named = plugins({OBJECTS: FORCED_ON})
    assert davit.plan(MASTER, named).fates() == ["dropped"]
    assert davit.plan(MASTER, named, ASKING[0]).fates() == []


@pytest.mark.parametrize("field, value, words", [
    ("uidAllocatorRange", "1000-2000", "write it like 1000000000-"),
    ("uidAllocatorRange", "1000-2000/5000", "fit in the range"),
    ("mcsAllocatorRange", "s0", "write it like s0:/2"),
    ("mcsAllocatorRange", "s0:/3,2", "categories"),
    ("mcsLabelsPerProject", -1, "from 1"),
])
def test_a_bad_allocator_is_invalid_unless_it_is_waived(davit, field, value, words):
    config = {**MASTER, **nested(f"projectConfig.securityAllocator.{field}", value)}
    finding = davit.plan(config).only("invalid")
    assert finding["line"] == 5 and words in finding["message"]
    assert davit.plan(config, words=["--without", SCC]).fates() == ["unenforced"]


def test_one_notice_lists_the_guards_that_openshift_4_has_on_unasked(davit, cluster):
    def log(*configs):
        return davit("check", *davit.layers(configs)).stderr

    (line,) = [line for line in log(KUBE).splitlines() if "on by default" in line]
    assert line.startswith("davit: OpenShift") and f"security.openshift.io/{SCC}," in line
    for entry in (FORCED_ON, FORCED_OFF):
        assert f"/{SCC}," not in log(KUBE, nested("admission.pluginConfig", {SCC: entry}))
    assert "on by default" not in log(cluster.config)


def test_what_would_defeat_a_guard_is_refused(cluster, davit):
    hiding = davit.write({"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService",
                          "metadata": {"name": "v1.security.openshift.io"},
                          "spec": {"service": {"name": "api", "namespace": "openshift-apiserver"}}})
    for words, message in ((["--skip-hook", HOOK], "use --without"),
                           (["--apiservices", hiding], "would hide the CRD")):
        assert cluster.command("check", words=words).returncode == 0
        result = cluster.command("check", ON, words=words)
        assert result.returncode == 1 and message in result.stderr
