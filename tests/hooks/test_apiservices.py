"""The authoritative list of APIServices, and the handover to the authentication operator."""
import itertools

import pytest

from apiservices import APISERVICES, APPS, MANAGED, OAUTH, OPERATOR, OPERATOR_CRD, RECORD, USER
from harness import WEBHOOKS, dead_webhook, wait_for
from storage import apiservice

HOOK = "openshift.io-apiservices"
CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
EVENTS = "/api/v1/namespaces/kube-system/events"
CANARY = "v1.zz.example.com"


class Scenario:
    """A running cluster with a list of APIServices, and the changes that the tests make."""

    def __init__(self, davit):
        self.cluster = davit.init()
        self.request = self.cluster.request
        bad = apiservice("v1.bad.io", version="v1", group="mismatch")
        exported = apiservice("v1.exported.io", service=None)
        exported["metadata"]["labels"] = {"kube-aggregator.kubernetes.io/automanaged": "true"}
        self.list = davit.write([bad, exported, *map(apiservice, (APPS, OAUTH, USER, CANARY))])
        self.start()

    def start(self):
        self.server = self.cluster.run(words=["--apiservices", self.list], status=True)

    def reset(self):
        """Take away what an earlier test made: the operator, the annotations and the record."""
        path = f"{CRDS}/{OPERATOR_CRD['metadata']['name']}"
        for name in (APPS, OAUTH, USER):
            self.annotate(name, False)
        self.request("DELETE", path)
        wait_for(lambda: self.request("GET", path)[0] == 404, "the CRD to go")
        wait_for(lambda: self.ours() == {APPS, OAUTH, USER}, "davit to take them back")
        wait_for(lambda: "unannounced" not in self.request("GET", RECORD)[1].get("data", {}),
                 "the last Event")
        self.request("DELETE", RECORD)
        self.cluster.change("DELETE", EVENTS)

    def spec(self, name):
        return self.request("GET", f"{APISERVICES}/{name}")[1].get("spec", {})

    def patch(self, name, change):
        """Like client-go, it sends a request again that got 429."""
        def attempt():
            status = self.request("PATCH", f"{APISERVICES}/{name}", change)[0]
            return status != 429 and status

        assert wait_for(attempt, "the patch") == 200

    def annotate(self, name, on):
        self.patch(name, {"metadata": {"annotations": {MANAGED: "true" if on else None}}})

    def set_operator(self, managing):
        """True or False for the status, or None for no resource at all."""
        body = {"apiVersion": "operator.openshift.io/v1", "kind": "Authentication",
                "metadata": {"name": "cluster"}, "status": {"managingOAuthAPIServer": managing}}
        if managing is None:
            self.cluster.change("DELETE", f"{OPERATOR}/cluster")
        elif self.request("GET", f"{OPERATOR}/cluster")[0] == 404:
            wait_for(lambda: self.request("POST", OPERATOR, body)[0] == 201, "the CRD")
        else:
            self.cluster.change("PATCH", f"{OPERATOR}/cluster", body)

    def ours(self):
        """Damage each APIService, and return those that davit repairs.

        The canary is damaged last and repaired last, so its repair means that a run saw them all.
        """
        for name in (APPS, OAUTH, USER, CANARY):
            self.patch(name, {"spec": {"versionPriority": 99}})
        wait_for(lambda: self.spec(CANARY)["versionPriority"] == 15, "the canary's repair")
        return {name for name in (APPS, OAUTH, USER) if self.spec(name)["versionPriority"] == 15}

    def events(self):
        items = self.request("GET", EVENTS)[1]["items"]
        own = [item for item in items if item["source"].get("component") == "davit"]
        own.sort(key=lambda item: int(item["metadata"]["resourceVersion"]))
        return [item["message"] for item in own]


@pytest.fixture(scope="module")
def shared(module_davit):
    return Scenario(module_davit)


@pytest.fixture
def scenario(shared):
    shared.reset()
    return shared


@pytest.mark.smoke
def test_the_list_is_created_and_repaired_around_a_bad_one(scenario):
    wanted = scenario.spec(APPS)
    assert wanted["service"] == {"namespace": "absent", "name": "api", "port": 443}
    assert "APIService v1.bad.io: " in scenario.server.log

    scenario.cluster.change("DELETE", f"{APISERVICES}/{APPS}")
    wait_for(lambda: scenario.spec(APPS) == wanted, "it to be made again")
    scenario.patch(APPS, {"spec": {"insecureSkipTLSVerify": True, "service": {"name": "other"}}})
    wait_for(lambda: scenario.spec(APPS) == wanted, "the repair")

    scenario.patch(APPS, {"spec": {"caBundle": "Y2E="}, "metadata": {"labels": {"theirs": "kept"}}})
    assert APPS in scenario.ours()
    assert scenario.spec(APPS) == {**wanted, "caBundle": "Y2E="}, "an injected bundle stays"
    assert scenario.request("GET", f"{APISERVICES}/{APPS}")[1]["metadata"]["labels"] == {
        "theirs": "kept"}
    assert scenario.events() == []
    assert scenario.server.log.count("APIService v1.exported.io") == 1


def test_every_row_of_the_truth_table_with_one_event_for_each_change(scenario):
    everything = {APPS, OAUTH, USER}
    state = {"managing": None, OAUTH: False, USER: False}
    changes = []

    def theirs():
        return {name for name in (OAUTH, USER) if state["managing"] and state[name]}

    def step(key, value):
        if state[key] == value:
            return
        before = theirs()
        state[key] = value
        scenario.set_operator(value) if key == "managing" else scenario.annotate(key, value)
        if theirs() != before:
            changes.append([f"took back {name}" for name in sorted(before - theirs())]
                           + [f"handed over {name}" for name in sorted(theirs() - before)])
            # With nothing else to wake it, so that the watches are what is tested.
            wait_for(lambda: len(scenario.events()) >= len(changes), f"the Event for {state}")
        assert scenario.ours() == everything - theirs(), state
        assert scenario.events() == ["davit " + ", and ".join(change) for change in changes]

    scenario.annotate(APPS, True)  # not one of the two, so it never goes
    for oauth, user in itertools.product([False, True], repeat=2):
        step(OAUTH, oauth)
        step(USER, user)
    assert changes == []

    scenario.cluster.create(CRDS, OPERATOR_CRD)
    for managing in (True, False, True, None):
        step("managing", managing)
        for oauth, user in itertools.product([False, True], repeat=2):
            step(OAUTH, oauth)
            step(USER, user)
    step("managing", True)

    scenario.server.stop()
    scenario.start()
    assert (scenario.ours(), len(scenario.events())) == ({APPS}, len(changes)), \
        "a restart is no change"

    scenario.cluster.change("DELETE", f"{CRDS}/{OPERATOR_CRD['metadata']['name']}")
    wait_for(lambda: len(scenario.events()) > len(changes), "the Event for the CRD's removal")
    assert (scenario.ours(), len(scenario.events())) == (everything, len(changes) + 1)


def test_the_last_decision_stands_while_the_operator_cannot_be_read(scenario):
    scenario.cluster.create(CRDS, OPERATOR_CRD)
    scenario.set_operator(True)
    scenario.annotate(OAUTH, True)
    assert scenario.ours() == {APPS, USER}

    # Routes the operator's API to a service that is not there, so that it answers 503.
    route = "v1.operator.openshift.io"
    scenario.patch(route, {
        "metadata": {"labels": {"kube-aggregator.kubernetes.io/automanaged": None}},
        "spec": apiservice(route)["spec"]})
    wait_for(lambda: scenario.request("GET", f"{OPERATOR}/cluster")[0] == 503, "the outage")
    scenario.annotate(USER, True)
    assert scenario.ours() == {APPS, USER}
    status, text, _ = scenario.server.status("/readyz?verbose")
    assert status == 200 and "the last handover decision stands" in text

    scenario.patch(route, {"spec": {"service": None}})
    wait_for(lambda: len(scenario.events()) == 2, "the second handover")
    assert scenario.ours() == {APPS}


def test_a_record_of_another_version_is_reported_and_left_as_it_is(scenario):
    foreign = {"version": "2", "anything": "else"}
    scenario.cluster.create(RECORD.rpartition("/")[0],
                            {"metadata": {"name": "davit-apiservices"}, "data": foreign})
    scenario.cluster.create(CRDS, OPERATOR_CRD)
    scenario.set_operator(True)
    scenario.annotate(OAUTH, True)
    assert scenario.ours() == {APPS, USER}
    assert scenario.request("GET", RECORD)[1]["data"] == foreign
    assert "ConfigMap kube-system/davit-apiservices: not a record of version 1" \
        in scenario.server.log


def test_repairs_go_on_while_the_record_cannot_be_written(scenario):
    scenario.cluster.create(WEBHOOKS, dead_webhook("", "configmaps"))
    wait_for(lambda: scenario.request("POST", f"{RECORD.rpartition('/')[0]}?dryRun=All",
                                      {"metadata": {"name": "x"}})[0] == 500, "the webhook")
    scenario.cluster.create(CRDS, OPERATOR_CRD)
    scenario.set_operator(True)
    scenario.annotate(OAUTH, True)
    scenario.server.wait_for_log("writing ConfigMap kube-system/davit-apiservices: ")
    assert (scenario.ours(), scenario.events()) == ({APPS, USER}, [])
    scenario.cluster.change("DELETE", f"{WEBHOOKS}/dead")
    wait_for(scenario.events, "the Event")
