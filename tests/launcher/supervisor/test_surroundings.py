"""Ordinary set-ups: the environment, the neighbours, a KMS, and OpenShift's static pod."""
import contextlib
import re
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from harness import DAVIT, Server, apiserver, arguments, nested, wait_for
from webhooks import Caller


@pytest.mark.usefixtures("stand_in")
def test_variables_that_are_not_for_tuning_do_not_reach_etcd(cluster, davit):
    env = {"ETCD_VERSION": "v3.5.9", "ETCD_DISCOVERY_SRV": "absent.invalid"}
    cluster.run(env=env).stop()
    assert davit("exec", "--", "true", env=env).returncode == 0


def test_a_neighbour_on_the_webhooks_port_is_told_the_option(cluster):
    with socket.create_server(("127.0.0.1", cluster.port + 1)):
        assert "--webhook-port" in cluster.start().failure()


def test_openshifts_static_pod_starts_through_watch_termination(cluster, davit):
    link, touched = davit.folder / "watch-termination", davit.folder / ".terminating"
    link.symlink_to(DAVIT)
    command = [link, f"--termination-touch-file={touched}", "--termination-log-file=t.log",
               "--graceful-termination-duration=135s", "--kubeconfig=/absent", "--", "hyperkube",
               "kube-apiserver", f"--openshift-config={cluster.config}",
               "--advertise-address=127.0.0.1", "-v=2", "--permit-address-sharing"]
    touched.touch()
    server = Server(davit, command).wait_ready()
    assert "did not end gracefully" in server.log
    with open(f"/proc/{server.pid('kube-apiserver')}/cmdline") as words:
        assert {"--v=2", "--permit-address-sharing=true"} <= set(words.read().split("\0"))
    server.stop()
    assert not touched.exists()


@contextlib.contextmanager
def kms_plugin(path):
    """No KMS is packaged. This one's cipher is the identity, so it only renumbers a field."""
    def echo(request, _):
        return b"\x0a" + request[request.index(b"\x12", 2 + request[1]) + 1:]

    methods = {"Version": lambda *_: b"\x0a\x07v1beta1", "Encrypt": echo, "Decrypt": echo}
    server = grpc.server(ThreadPoolExecutor(2), [grpc.method_handlers_generic_handler(
        "v1beta1.KeyManagementService",
        {name: grpc.unary_unary_rpc_method_handler(method) for name, method in methods.items()})])
    server.add_insecure_port(f"unix:{path}")
    server.start()
    try:
        yield
    finally:
        server.stop(0).wait()


def test_a_kms_outage_does_not_restart_the_server(cluster, davit, tmp_path_factory):
    def probes():
        """They are at least half a second apart."""
        return sum(map(int, re.findall(r'^apiserver_request_total.*"/livez".* (\d+)$',
                                       cluster.request("GET", "/metrics")[1], re.M)))

    path = tmp_path_factory.mktemp("kms") / "s"
    config = davit.write({
        "apiVersion": "apiserver.config.k8s.io/v1", "kind": "EncryptionConfiguration",
        "resources": [{"resources": ["podtemplates"], "providers": [
            {"kms": {"name": "kms", "endpoint": f"unix://{path}", "timeout": "1s"}}]}]})
    with kms_plugin(path):
        server = cluster.run(arguments(encryption_provider_config=str(config)),
                             words=["--apiserver", apiserver("1.25"), "--liveness-timeout", "6s"])
    server.wait_for_log("kube-apiserver is not ready")
    assert "[-]kms-provider-0" in cluster.request("GET", "/livez")[1]
    before = probes()
    wait_for(lambda: len(server.children) > 2 or probes() > before + 14, "more than the timeout")
    assert len(server.children) == 2 and "has failed" not in server.log


def handshake(port, caller=None, version=ssl.TLSVersion.TLSv1_3, ciphers=None, curve=None,
              authority=None):
    tls = ssl.create_default_context(cadata=caller.authority if caller else authority)
    if caller:
        tls.load_cert_chain(caller.own)
    tls.maximum_version = version
    if ciphers:
        tls.set_ciphers(ciphers)
    if curve:
        tls.set_ecdh_curve(curve)
    with contextlib.suppress(ssl.SSLError), socket.create_connection(("127.0.0.1", port)) as plain:
        return tls.wrap_socket(plain, server_hostname="127.0.0.1").close() is None
    return False


def test_every_listener_obeys_the_limits_on_tls(cluster, davit):
    def each(**options):
        return [handshake(cluster.port + 1, caller, **options),
                handshake(cluster.port, authority=(cluster.pki / "ca.crt").read_text(), **options)]

    old = ssl.TLSVersion.TLSv1_2
    suites = nested("servingInfo.cipherSuites", ["TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256"])
    server = cluster.run(davit.write(suites, "overlay.yaml"),
                         words=["--front-door", "--without", "tls-curve-preferences"])
    caller = Caller(cluster)
    assert each(version=old, ciphers="ECDHE-ECDSA-AES128-GCM-SHA256") == [True] * 2
    assert each(version=old, ciphers="ECDHE-ECDSA-AES256-GCM-SHA384") == [False] * 2
    assert each(curve="prime256v1") == [True] * 2

    davit.write({**nested("servingInfo.minTLSVersion", "VersionTLS13"),
                 **arguments(tls_curve_preferences=["24", "4588"])}, "overlay.yaml")
    assert server.reload()["result"] == "applied"
    wait_for(lambda: each(version=old) == each(curve="prime256v1") == [False] * 2, "the limits")
    assert each(curve="secp384r1") == [True] * 2
