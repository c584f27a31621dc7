"""OpenShift's handler chain at the front door, and what must pass through it."""
import hashlib
import json
import os
import socket
import ssl
import subprocess
import threading
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization

import certificates
import quotas
from harness import KUBE, nested, wait_for

CONSOLE = "/api/v1/namespaces/openshift-web-console"
BROWSER = {"Accept": "text/html"}
MESSAGE = "it's \"old\" # $HOME %[src] \\\n  http-request deny é"
RULES = {
    "requiredClients": [{"regex": "^(good|kubectl|old)"}, {"regex": "^$", "httpVerbs": ["get"]},
                        {"regex": "-it's #\\d$HOME|a b"}],
    "deniedClients": [{"regex": "^old/1", "rejectionMessage": MESSAGE},
                      {"regex": "^old/2", "httpVerbs": ["POST", "DELETE"]}],
    "defaultRejectionMessage": "by default",
}


class FakeBackend(BaseHTTPRequestHandler):
    """A console, and a kubelet that echoes one line after an upgrade."""
    protocol_version = "HTTP/1.1"

    def log_message(self, *words):
        pass

    def do_GET(self):
        if "Upgrade" in self.headers:
            self.send_response(101)
            self.send_header("Connection", "Upgrade")
            self.send_header("Upgrade", self.headers["Upgrade"])
            key = self.headers.get("Sec-WebSocket-Key", "") + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
            self.send_header("Sec-WebSocket-Accept",
                             b64encode(hashlib.sha1(key.encode()).digest()).decode())
            self.end_headers()
            self.wfile.write(self.rfile.readline().upper())
            self.close_connection = True
            return
        page = f"<h1>Console at {self.path}</h1>".encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", len(page))
        self.end_headers()
        self.wfile.write(page)

    do_POST = do_GET


def fake_backend(*files):
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(*files)
    server = ThreadingHTTPServer(("127.0.0.1", 0), FakeBackend)
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server.server_port


@pytest.fixture(scope="module")
def cluster(module_davit):
    cluster = module_davit.init()
    cluster.metadata = module_davit.write('{"issuer": "https://oauth.example.com"}')
    cluster.server = cluster.run(
        quotas.NO_SERVICE_ACCOUNTS, nested("policyConfig.userAgentMatchingConfig", RULES),
        nested("kubeletClientInfo.ca", str(cluster.pki / "ca.crt")),
        nested("authConfig.oauthMetadataFile", str(cluster.metadata)), words=["--front-door"])
    cluster.create("/api/v1/namespaces", {"metadata": {"name": "openshift-web-console"}},
                   {"User-Agent": "good"})
    return cluster


def apply(cluster, kind, name, **fields):
    cluster.kubectl("apply", "-f", cluster.davit.write(
        {"apiVersion": "v1", "kind": kind, **fields,
         "metadata": {"name": name, "namespace": "openshift-web-console"}}))


def publish(cluster, url):
    apply(cluster, "ConfigMap", "webconsole-config", data={
        "webconsole-config.yaml": json.dumps({"clusterInfo": {"consolePublicURL": url}})})
    wait_for(lambda: cluster.request("GET", "/", identity=None, headers=BROWSER)[2]["Location"]
             == url, "the redirect")


def test_the_redirect_and_certificates_change_under_an_open_watch(cluster, module_davit):
    def served():
        connection = cluster.connect()
        connection.connect()
        with connection.sock:
            return connection.sock.getpeercert(binary_form=True)

    status, _, headers = cluster.request("GET", "/", headers={"User-Agent": "Mozilla/5.0"})
    assert (status, headers["Retry-After"]) == (503, "3")
    assert "paths" in cluster.request("GET", "/", headers={"Accept": "application/json",
                                                           "User-Agent": "Mozilla/5.0"})[1]
    connection = cluster.connect()
    connection.request("GET", f"{CONSOLE}/configmaps?watch=true&resourceVersion=0")
    stream = connection.getresponse()
    publish(cluster, "https://console.example.com/it's%20%[src]$HOME?a=b#c")
    assert json.loads(stream.readline())["type"] == "ADDED"

    before = served()
    assert module_davit("init", cluster.folder, "--renew").returncode == 0
    renewed = ssl.PEM_cert_to_DER_cert((cluster.pki / "server.crt").read_text())
    assert renewed != before
    wait_for(lambda: served() == renewed, "the new certificate")
    publish(cluster, "https://console.example.com/")
    assert json.loads(stream.readline())["type"] == "MODIFIED"
    assert cluster.server.log.count("davit: started") == 3


def test_a_browser_lands_on_the_console_which_never_takes_the_apis_paths(cluster, module_davit):
    def serve(pem):
        apply(cluster, "Service", "webconsole", spec={
            "type": "ExternalName", "externalName": "127.0.0.1",
            "ports": [{"name": "https", "port": fake_backend(pem)}]})

    serve(certificates.issue(cluster, "console", hosts=["webconsole.openshift-web-console.svc"]))
    publish(cluster, f"https://127.0.0.1:{cluster.port}/console/")
    wait_for(lambda: cluster.request("GET", "/console", identity=None)[0] == 200, "the proxy")
    key = x509.load_pem_x509_certificate((cluster.pki / "server.crt").read_bytes()).public_key()
    pin = b64encode(hashlib.sha256(key.public_bytes(
        serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)).digest())
    page = subprocess.run(
        ["chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
         "--disable-background-networking", "--disable-component-update", "--disable-sync",
         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
         f"--user-data-dir={module_davit.folder}/browser",
         f"--ignore-certificate-errors-spki-list={pin.decode()}",
         *(["--no-sandbox"] if os.geteuid() == 0 else []),
         "--dump-dom", f"https://127.0.0.1:{cluster.port}/"],
        env={**module_davit.env, "TMPDIR": "/tmp"}, capture_output=True, text=True, timeout=90)
    assert "<h1>Console at /console/</h1>" in page.stdout, page.stderr
    assert cluster.request("GET", "/consoles")[0] == 404

    publish(cluster, "https://console.example.com/api/v1")
    assert cluster.request("GET", "/api/v1")[1]["kind"] == "APIResourceList"
    publish(cluster, "https://console.example.com/console")
    wait_for(lambda: cluster.request("GET", "/console/")[0] == 200, "the proxy")
    serve(certificates.issue(cluster, "impostor", hosts=["other.example.com"]))
    wait_for(lambda: cluster.request("GET", "/console/")[0] == 503, "the impostor's refusal")


def test_oauth_metadata_is_served_to_anyone_and_follows_its_file(cluster):
    def issuer():
        return cluster.request("GET", "/.well-known/oauth-authorization-server",
                               identity=None)[1]["issuer"]

    assert issuer() == "https://oauth.example.com"
    cluster.metadata.write_text('{"issuer": "%[src]"}')
    wait_for(lambda: issuer() == "%[src]", "the new file")


@pytest.mark.parametrize("agent, method, path, message", [
    ("good", "GET", "/api/v1/pods", None), ("a b", "GET", "/apis/apps/v1/deployments", None),
    ("bad", "GET", "/api/v1/pods", "by default"), ("bad", "GET", "/%61pi/v1/pods", "by default"),
    ("bad", "GET", "/apis/apps/v1/deployments", "by default"),
    ("bad", "GET", "/apis/apps/v1", None), ("bad", "GET", "/version", None),
    (None, "GET", "/api/v1/pods", None), (None, "DELETE", "/api/v1/nodes", "by default"),
    ("old/1, x", "GET", "/api/v1/pods", MESSAGE),
    ("old/2", "GET", "/api/v1/pods", None), ("old/2", "DELETE", "/api/v1/nodes", "by default"),
])
def test_user_agent_rules(cluster, agent, method, path, message):
    status, reply, _ = cluster.request(method, path, headers=agent and {"User-Agent": agent})
    assert (status, reply.get("message")) == (403 if message else 200, message)


@pytest.mark.parametrize("name, upgrade", [
    ("spdy", "SPDY/3.1\r\nX-Stream-Protocol-Version: v4.channel.k8s.io"),
    ("websocket", "websocket\r\nSec-WebSocket-Version: 13\r\n"
     "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\nSec-WebSocket-Protocol: v4.channel.k8s.io")],
    ids=["spdy", "websocket"])
def test_an_upgrade_gets_through_to_the_kubelet(cluster, name, upgrade):
    agent = {"User-Agent": "good"}
    port = fake_backend(cluster.pki / "server.crt", cluster.pki / "server.key")
    cluster.create("/api/v1/nodes", {"metadata": {"name": name}, "status": {
        "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": port}}}}, agent)
    cluster.create("/api/v1/namespaces/default/pods", quotas.pod(name, nodeName=name), agent)
    connection = cluster.connect()
    connection.connect()
    connection.sock.sendall(
        f"GET /api/v1/namespaces/default/pods/{name}/exec?command=cat&stdout=true HTTP/1.1\r\n"
        f"Host: localhost\r\nConnection: Upgrade\r\nUpgrade: {upgrade}\r\n\r\n".encode())
    stream = connection.sock.makefile("rb")
    assert b" 101 " in stream.readline()
    while stream.readline().strip():
        pass
    connection.sock.sendall(b"hello\n")
    assert stream.readline() == b"HELLO\n"


@pytest.mark.parametrize("path, value, message", [
    ("policyConfig.userAgentMatchingConfig.deniedClients", [{"regex": "a\n  b"}],
     "regex: the front door cannot carry this"),
    ("policyConfig.userAgentMatchingConfig.deniedClients", [{"regex": "a("}],
     "deniedClients[0].regex: HAProxy"),
    ("policyConfig.userAgentMatchingConfig.deniedClients", [{"httpVerbs": ["GET }"]}],
     "not an HTTP method"),
    ("authConfig.requestHeader.usernameHeaders", ["A) }"], "usernameHeaders"),
    ("servingInfo.namedCertificates",
     [{"certFile": "a", "keyFile": "b", "names": ["a [verify none]"]}], "is not a host's name"),
    ("servingInfo.certFile", None, "needs a serving certificate"),
])
def test_a_setting_that_haproxy_cannot_take_is_refused_by_its_field(davit, path, value, message):
    result = davit.init().command("check", nested(path, value), words=["--front-door"])
    assert result.returncode == 1 and message in result.stderr, result.stderr


def test_the_configs_console_url_outlasts_a_change_when_its_hook_is_skipped(davit):
    cluster = davit.init("skipping")
    metadata = davit.write("{}", "oauth.json")
    cluster.run({**KUBE, "consolePublicURL": "https://console.example.com",
                 "authConfig": {"oauthMetadataFile": str(metadata)}},
                words=["--front-door", "--skip-hook", "openshift.io-webconsolepublicurl"])
    davit.write('{"new": 1}', metadata.name)
    wait_for(lambda: cluster.request("GET", "/.well-known/oauth-authorization-server")[1]
             == {"new": 1}, "the new file")
    headers = cluster.request("GET", "/", headers={"Accept": "text/html"})[2]
    assert headers["Location"] == "https://console.example.com"


def test_haproxy_is_needed_only_with_the_option_and_a_shared_port_is_refused(davit):
    cluster = davit.init()
    assert cluster.command("check", words=["--haproxy", "/absent"]).returncode == 0
    words = ["--front-door", "--haproxy", "/absent"]
    assert "--haproxy: /absent: No such" in cluster.command("check", words=words).stderr
    with socket.create_server(("127.0.0.1", cluster.port), reuse_port=True):
        assert "already in use" in cluster.start(words=["--front-door"]).failure()


def test_two_authorities_of_one_name_are_refused(davit):
    cluster, other = davit.init(), davit.init("other")
    overlay = nested("authConfig.requestHeader.clientCA", str(other.pki / "ca.crt"))
    assert "could not tell" in cluster.command("check", overlay, words=["--front-door"]).stderr
