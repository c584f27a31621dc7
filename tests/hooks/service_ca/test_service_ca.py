"""The service CA. Each test uses names of its own in the cluster that they share."""
import socket
import ssl
from base64 import b64decode, b64encode
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from harness import FORCED_OFF, FORCED_ON, WEBHOOKS, crd, dead_webhook, nested, plugins, wait_for
from namespaces import reach, two_hosts
from sccs import DEV, MUTATING, RBAC, pod
from sharing import SharedCluster

HOOK = "openshift.io-service-ca"
ON = plugins({"service.openshift.io/ServiceCA": FORCED_ON})
BETA = "service.beta.openshift.io/"
INJECT = {f"{BETA}inject-cabundle": "true"}
SIGNER, ERROR = f"{BETA}serving-cert-signed-by", f"{BETA}serving-cert-generation-error"
SPACES = "/api/v1/namespaces"
AUTHORITY = f"{SPACES}/kube-system/secrets/davit-service-ca"
PUBLISHED = "configmaps/openshift-service-ca.crt"
CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
CLIENT = {"service": {"namespace": "absent", "name": "absent"}}


@pytest.fixture(scope="module")
def shared(module_davit):
    return SharedCluster(module_davit)


@pytest.fixture
def served(shared):
    shared.serve(ON)
    return shared


def get(cluster, path, user=None):
    status, reply, _ = cluster.request("GET", path, headers=user)
    return reply if status == 200 else {}


def decoded(secret):
    return {key: b64decode(value).decode() for key, value in secret.get("data", {}).items()}


def encoded(text):
    return b64encode(text.encode()).decode()


def authority(cluster):
    return decoded(get(cluster, AUTHORITY)).get("certificate")


def bundle(cluster, path, user=None):
    return get(cluster, path, user).get("data", {}).get("service-ca.crt")


def notes(cluster, path):
    return get(cluster, path)["metadata"].get("annotations", {})


def namespace(cluster, name):
    cluster.create(SPACES, {"metadata": {"name": name}})
    return f"{SPACES}/{name}"


def service(name, secret="tls", **spec):
    return {"apiVersion": "v1", "kind": "Service", "spec": {"ports": [{"port": 443}], **spec},
            "metadata": {"name": name, "annotations": {f"{BETA}serving-cert-secret-name": secret}}}


def await_secret(cluster, space, unlike=None, user=None):
    return wait_for(lambda: (now := decoded(get(cluster, f"{space}/secrets/tls", user))) != unlike
                    and now, "the Secret")


def converted_crd(name, kind, **client):
    made = crd(name, kind)
    made["metadata"]["annotations"] = INJECT
    made["spec"]["conversion"] = {"strategy": "Webhook", "webhook": {
        "conversionReviewVersions": ["v1"], "clientConfig": {**CLIENT, **client}}}
    return made


def shake_hands(davit, secret, trusted, host):
    """Raises an error unless a client that trusts only this bundle accepts the server."""
    server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.num_tickets = 0
    server.load_cert_chain(davit.write(secret["tls.crt"]), davit.write(secret["tls.key"]))
    client = ssl.create_default_context(cadata=trusted)
    client.verify_flags |= ssl.VERIFY_X509_STRICT
    near, far = socket.socketpair()
    with ThreadPoolExecutor() as pool, near, far:
        accepted = pool.submit(server.wrap_socket, far, server_side=True)
        with client.wrap_socket(near, server_hostname=host):
            accepted.result().close()


def pod_sources(cluster, space):
    """The ConfigMaps in a new pod's token volume."""
    cluster.request("POST", f"{space}/serviceaccounts", {"metadata": {"name": "default"}})
    (volume,) = cluster.create(f"{space}/pods?dryRun=All", pod())["spec"]["volumes"]
    return [source["configMap"]["name"] for source in volume["projected"]["sources"]
            if "configMap" in source]


def warnings(cluster):
    status, text, _ = cluster.server.status("/readyz?verbose")
    assert status == 200, text
    return "\n".join(line for line in text.splitlines() if "warning" in line)


def test_a_client_verifies_a_services_certificate_for_a_namespaces_admin(served):
    space = namespace(served, "shop")
    # Without kube-controller-manager, `admin` has no rules of its own.
    served.create(f"{RBAC}/namespaces/shop/rolebindings", {
        "metadata": {"name": "dev"}, "subjects": [{"kind": "User", "name": "dev"}],
        "roleRef": {"kind": "ClusterRole", "name": "system:aggregate-to-edit"}})
    served.create(f"{RBAC}/namespaces/shop/rolebindings", {
        "metadata": {"name": "view"}, "subjects": [{"kind": "User", "name": "dev"}],
        "roleRef": {"kind": "ClusterRole", "name": "system:aggregate-to-view"}})
    wait_for(lambda: get(served, f"{space}/configmaps", DEV), "the roles")
    served.create(f"{space}/services", service("web", clusterIP="None"), DEV)
    served.create(f"{space}/configmaps", {"metadata": {"name": "ca", "annotations": INJECT}}, DEV)
    secret = await_secret(served, space, user=DEV)
    trusted = wait_for(lambda: bundle(served, f"{space}/configmaps/ca", DEV), "the bundle")
    for host in ("web.shop.svc", "web.shop.svc.cluster.local", "pod-0.web.shop.svc"):
        shake_hands(served.davit, secret, trusted, host)
    with pytest.raises(ssl.SSLCertVerificationError):
        shake_hands(served.davit, secret, trusted, "web.other.svc")
    assert wait_for(lambda: bundle(served, f"{space}/{PUBLISHED}", DEV), "the other") == trusted
    assert not get(served, AUTHORITY, DEV)
    for each in (space, f"{SPACES}/kube-system"):
        assert pod_sources(served, each) == ["kube-root-ca.crt", "openshift-service-ca.crt"]


def test_what_is_deleted_or_damaged_comes_back(served):
    space = namespace(served, "mend")
    served.create(f"{space}/services", service("web"))
    for method, damage in (("DELETE", None), ("PATCH", {"data": {"tls.key": encoded("junk")}})):
        first = await_secret(served, space)
        served.change(method, f"{space}/secrets/tls", damage)
        secret = await_secret(served, space, unlike={**first, "tls.key": "junk"})
        shake_hands(served.davit, secret, authority(served), "web.mend.svc")
    for method, damage in (("DELETE", None), ("PATCH", {"data": {"service-ca.crt": "junk"}})):
        wait_for(lambda: get(served, f"{space}/{PUBLISHED}"), "the ConfigMap")
        served.change(method, f"{space}/{PUBLISHED}", damage)
        wait_for(lambda: bundle(served, f"{space}/{PUBLISHED}") == authority(served), "the bundle")


def test_the_bundle_reaches_webhooks_crds_and_apiservices(served):
    webhooks = {"metadata": {"name": "asks", "annotations": INJECT}, "webhooks": [
        {"name": "a.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
         "clientConfig": CLIENT}]}
    apiservice = {"metadata": {"name": "v1.asks.example.com", "annotations": INJECT}, "spec": {
        "group": "asks.example.com", "version": "v1", "groupPriorityMinimum": 1,
        "versionPriority": 1, **CLIENT}}
    for path, body in ((WEBHOOKS, webhooks), (WEBHOOKS.replace("validating", "mutating"), webhooks),
                       (CRDS, converted_crd("asks.example.org", "Ask")),
                       ("/apis/apiregistration.k8s.io/v1/apiservices", apiservice)):
        path += "/" + served.create(path, body)["metadata"]["name"]
        wait_for(lambda: f"'caBundle': '{encoded(authority(served))}'" in str(get(served, path)),
                 path)
        served.change("DELETE", path)


def test_a_bad_object_is_a_notice_until_it_is_mended(served):
    space = namespace(served, "bad")
    theirs = served.create(f"{space}/secrets", {"metadata": {"name": "tls"}})
    served.create(f"{space}/services", service("taken"))
    served.create(f"{space}/services", service("misnamed", "../configmaps"))
    served.create(f"{space}/configmaps",
                  {"metadata": {"name": "frozen", "annotations": INJECT}, "immutable": True})
    wait_for(lambda: warnings(served).count(" bad/") == 3, "the notices")
    assert "not made for this Service" in notes(served, f"{space}/services/taken")[ERROR]
    assert "not a valid name" in notes(served, f"{space}/services/misnamed")[ERROR]
    assert get(served, f"{space}/secrets/tls") == theirs
    for path in ("secrets/tls", "services/misnamed", "configmaps/frozen"):
        served.change("DELETE", f"{space}/{path}")
    wait_for(lambda: " bad/" not in warnings(served), "the notices to go")
    assert {ERROR, SIGNER} & set(notes(served, f"{space}/services/taken")) == {SIGNER}


def test_a_pod_gets_the_source_before_its_namespace_has_the_config_map(served):
    refusing = dead_webhook("", "configmaps")
    refusing["webhooks"][0]["namespaceSelector"] = nested("matchLabels.slow", "yes")
    served.create(WEBHOOKS, refusing)
    first = namespace(served, "probed")
    served.change("PATCH", first, nested("metadata.labels.slow", "yes"))
    wait_for(lambda: served.request("POST", f"{first}/configmaps?dryRun=All",
                                    nested("metadata.name", "p"))[0] == 500, "the webhook")
    served.create(SPACES, {"metadata": {"name": "slow", "labels": {"slow": "yes"}}})
    assert "openshift-service-ca.crt" in pod_sources(served, f"{SPACES}/slow")
    wait_for(lambda: "ConfigMap slow/" in warnings(served), "the notice")
    served.change("DELETE", f"{WEBHOOKS}/dead")


def test_a_refusal_that_quotes_the_key_is_withheld(served):
    space = namespace(served, "quoting")
    policies = WEBHOOKS.replace("webhookconfigurations", "admissionpolicies")
    served.create(policies, {"metadata": {"name": "quoting"}, "spec": {
        "matchConstraints": {"resourceRules": [{"apiGroups": [""], "apiVersions": ["v1"],
                                                "operations": ["*"], "resources": ["secrets"]}]},
        "validations": [{"expression": "request.namespace != 'quoting'", "reason": "Forbidden",
                         "messageExpression": "'no: ' + string(object.data['tls.key'])"}]}})
    served.create(policies.replace("policies", "policybindings"), {
        "metadata": {"name": "quoting"},
        "spec": {"policyName": "quoting", "validationActions": ["Deny"]}})
    probe = {"metadata": {"name": "p"}, "stringData": {"tls.key": "key"}}
    wait_for(lambda: f"no: {encoded('key')}" in str(
        served.request("POST", f"{space}/secrets?dryRun=All", probe)[1]), "the policy")
    served.create(f"{space}/services", service("web"))
    assert "withheld" in wait_for(lambda: notes(served, f"{space}/services/web").get(ERROR), "it")
    wait_for(lambda: "withheld" in warnings(served), "the notice")
    assert encoded("-----BEGIN E") not in served.server.log
    served.change("DELETE", f"{space}/services/web")


def test_clients_with_either_bundle_get_through_the_authoritys_renewal(served):
    space = namespace(served, "renew")
    served.create(f"{space}/services", service("web"))
    old_secret, stored = await_secret(served, space), decoded(get(served, AUTHORITY))
    old = x509.load_pem_x509_certificate(stored["certificate"].encode())
    now = datetime.now(timezone.utc)
    ending = x509.CertificateBuilder(
        old.issuer, old.subject, old.public_key(), 1, extensions=list(old.extensions)
    ).not_valid_before(now - timedelta(700)).not_valid_after(now + timedelta(90)).sign(
        serialization.load_pem_private_key(stored["key"].encode(), None), hashes.SHA256()
    ).public_bytes(serialization.Encoding.PEM).decode()
    served.change("PATCH", AUTHORITY, {"stringData": {"certificate": ending}})
    new_secret = await_secret(served, space, unlike=old_secret)
    renewed = authority(served)
    assert renewed not in (ending, stored["certificate"])
    wait_for(lambda: bundle(served, f"{space}/{PUBLISHED}") == renewed, "the new bundle")
    shake_hands(served.davit, new_secret, ending, "web.renew.svc")
    shake_hands(served.davit, old_secret, renewed, "web.renew.svc")


def test_davit_stands_down_while_openshifts_operator_has_its_key(served):
    keys = f"{namespace(served, 'openshift-service-ca')}/secrets"
    served.create(keys, {"metadata": {"name": "signing-key"}})
    served.server.wait_for_log("own service CA is in charge")
    first = namespace(served, "theirs")
    served.create(f"{first}/services", service("web"))
    wait_for(lambda: bundle(served, f"{first}/{PUBLISHED}") == "", "the empty ConfigMap")
    assert INJECT.items() <= notes(served, f"{first}/{PUBLISHED}").items()
    served.change("PATCH", f"{first}/{PUBLISHED}", {"data": {"service-ca.crt": "theirs"}})
    served.change("PATCH", AUTHORITY, nested("metadata.labels.wakes", "davit"))
    second = namespace(served, "later")
    wait_for(lambda: bundle(served, f"{second}/{PUBLISHED}") == "", "a later ConfigMap")
    assert bundle(served, f"{first}/{PUBLISHED}") == "theirs"
    assert not get(served, f"{first}/secrets/tls")
    assert "openshift-service-ca.crt" in pod_sources(served, first)
    assert served.server.log.count("own service CA is in charge") == 1
    served.change("DELETE", f"{keys}/signing-key")
    await_secret(served, first)
    wait_for(lambda: bundle(served, f"{first}/{PUBLISHED}") == authority(served), "davit's bundle")


def test_nothing_is_added_while_the_hook_is_skipped_and_all_is_current_once_it_is_ready(shared):
    shared.serve(ON)
    old = authority(shared)
    shared.serve(ON, words=["--skip-hook", HOOK])
    space = namespace(shared, "skipped")
    assert pod_sources(shared, space) == ["kube-root-ca.crt"]
    assert "openshift-service-ca.crt" in pod_sources(shared, f"{SPACES}/kube-system")
    # As in a seed, which holds another cluster's CRDs and Services, but none of its Secrets.
    shared.change("DELETE", AUTHORITY)
    shared.create(CRDS, converted_crd("olds.example.org", "Old", caBundle=encoded(old)))
    stale = service("web")
    stale["metadata"]["annotations"][SIGNER] = "another"
    shared.create(f"{space}/services", stale)
    manifests = shared.davit.write({"apiVersion": "v1", "kind": "Namespace",
                                    "metadata": {"name": "applied"}})
    shared.serve(ON, words=["--manifests", manifests])
    published = get(shared, "/api/v1/configmaps?fieldSelector=metadata.name%3D"
                            "openshift-service-ca.crt")["items"]
    assert encoded(old) not in str(get(shared, f"{CRDS}/olds.example.org"))
    assert notes(shared, f"{space}/services/web")[SIGNER] != "another"
    assert {each["metadata"]["namespace"]: each["data"]["service-ca.crt"] for each in published} \
        == {each["metadata"]["name"]: authority(shared) for each in get(shared, SPACES)["items"]}
    assert authority(shared) != old


def test_the_guard_alone_does_not_make_the_platforms_pods_depend_on_davit(shared):
    shared.serve_somehow(ON)
    others = ("OriginPodNodeEnvironment", "PodNodeConstraints", "RunOnceDuration")
    assert shared.reconfigure(plugins(dict.fromkeys(others, FORCED_OFF))) == "applied"
    hooks = [each for each in get(shared, MUTATING)["webhooks"] if "'pods'" in str(each["rules"])]
    assert hooks and all("kube-system" in str(each["namespaceSelector"]) for each in hooks)
    assert "openshift-service-ca.crt" in pod_sources(shared, f"{SPACES}/default")


def test_two_replicas_agree_on_one_authority(cluster, davit):
    _, hosts = two_hosts(davit)
    servers = [cluster.start(ON, {"etcdConfig": None, "etcdClientInfo": None},
                             nested("etcdClientInfo.urls", [f"http://10.0.{number}.1:2379"]),
                             prefix=host.enter) for number, host in enumerate(hosts, 1)]
    views = [reach(cluster, host) for host in hosts]
    for server in servers:
        server.wait_ready()
    view, space = views[1], f"{SPACES}/default"
    view.create(f"{space}/services", service("web"))
    await_secret(view, space)
    # Both now race to make an authority, and to serve with it.
    old = authority(view)
    view.change("DELETE", AUTHORITY)
    new = wait_for(lambda: (now := authority(view)) != old and now, "a new authority")
    wait_for(lambda: bundle(view, f"{space}/{PUBLISHED}") == new, "the new bundle")
    wait_for(lambda: await_secret(view, space)["tls.crt"].endswith(new), "the new certificate")
    secret = get(view, f"{space}/secrets/tls")
    servers[0].stop()
    other = namespace(view, "other")
    view.create(f"{other}/services", service("web"))
    shake_hands(davit, await_secret(view, other), new, "web.other.svc")
    shake_hands(davit, decoded(secret), new, "web.default.svc")
    assert get(view, f"{space}/secrets/tls") == secret and authority(view) == new
    assert not any(f"hook {HOOK}" in server.log for server in servers)
