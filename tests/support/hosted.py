"""Stand-ins for kube-apiserver's neighbours in a HyperShift control plane."""
import contextlib
import http.server
import json
import socket
import socketserver
import ssl
import threading
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qs, urlparse

import certificates
from apiservices import APISERVICES
from harness import arguments

SHARED_GROUPS = ["authorization", "quota", "security"]
GROUPS = ["apps", "build", "image", "project", "route", "template", *SHARED_GROUPS]
KINDS = {"image": "ImageStream", "project": "Project", "route": "Route"}
ADDRESS = "10.0.0.2"


def hypershift_flags(davit, proxy):
    """kube-apiserver reaches all that is in the cluster through the proxy on this Unix socket."""
    egress = davit.write({
        "apiVersion": "apiserver.k8s.io/v1beta1", "kind": "EgressSelectorConfiguration",
        "egressSelections": [
            {"name": "controlplane", "connection": {"proxyProtocol": "Direct"}},
            {"name": "cluster", "connection": {
                "proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": str(proxy)}}}}]})
    return arguments(authorization_mode="Scope,SystemMasters,RBAC,Node",
                     enable_aggregator_routing="true", egress_selector_config_file=str(egress))


def add_service(cluster):
    """The Service that the operator's APIServices name."""
    metadata, port = {"name": "openshift-apiserver"}, {"name": "https", "port": 443}
    cluster.create("/api/v1/namespaces/default/services",
                   {"metadata": metadata, "spec": {"ports": [port]}})
    cluster.create("/api/v1/namespaces/default/endpoints", {
        "metadata": metadata, "subsets": [{"addresses": [{"ip": ADDRESS}], "ports": [port]}]})
    cluster.create("/apis/discovery.k8s.io/v1/namespaces/default/endpointslices", {
        "metadata": {**metadata, "labels": {"kubernetes.io/service-name": metadata["name"]}},
        "addressType": "IPv4", "endpoints": [{"addresses": [ADDRESS]}], "ports": [port]})


def operate(cluster, groups=GROUPS):
    """One round of the operator, which writes each spec that is not its own."""
    for group in groups:
        name = f"v1.{group}.openshift.io"
        spec = {"group": name[3:], "version": "v1", "groupPriorityMinimum": 9900,
                "versionPriority": 15,
                "caBundle": b64encode((cluster.pki / "ca.crt").read_bytes()).decode(),
                "service": {"namespace": "default", "name": "openshift-apiserver", "port": 443}}
        status, stored, _ = cluster.request("GET", f"{APISERVICES}/{name}")
        if status == 404:
            cluster.request("POST", APISERVICES, {"metadata": {"name": name}, "spec": spec})
        elif stored["spec"] != spec:
            status, reply, _ = cluster.request("PUT", f"{APISERVICES}/{name}",
                                               {**stored, "spec": spec})
            assert status in (200, 409), reply


@contextlib.contextmanager
def repeating(*jobs):
    """Runs each job over and over during the block, and at least once. Fails if one does."""
    def repeat(job):
        job()
        while not done.wait(0.02):
            job()

    done = threading.Event()
    with ThreadPoolExecutor() as pool:
        futures = [pool.submit(repeat, job) for job in jobs]
        try:
            yield
        finally:
            done.set()
        for future in futures:
            future.result()


class Handler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_CONNECT(self):
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        with contextlib.suppress(OSError), self.server.tls.wrap_socket(
                self.connection.dup(), server_side=True) as inner:
            Handler(inner, self.client_address, self.server)

    def answer(self, status, body=None):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode() if body else b"")

    def do_GET(self):
        url = urlparse(self.path)
        parts, query = url.path.split("/")[2:], parse_qs(url.query)
        group = parts[0].partition(".")[0] if parts else ""
        kind, objects = KINDS.get(group), self.server.objects.get(group)
        if objects is None or len(parts) < 2:
            self.answer(404)
        elif len(parts) == 2:
            self.answer(200, {"kind": "APIResourceList", "apiVersion": "v1",
                              "groupVersion": "/".join(parts), "resources": [
                                  {"name": f"{kind.lower()}s", "kind": kind,
                                   "namespaced": group != "project", "verbs": ["list", "watch"]}
                              ] if kind else []})
        elif len(parts) > 3:
            self.answer(200, {"kind": kind, "metadata": {"name": parts[-1]}})
        elif "watch" in query:
            self.answer(200)
            self.stream(objects, int(query["resourceVersion"][0]) - 1)
        else:
            items = list(objects)
            self.answer(200, {"metadata": {"resourceVersion": str(len(items) + 1)}, "items": items})

    do_DELETE = do_GET

    def stream(self, objects, sent):
        while not self.server.closed.wait(0.02):
            for item in objects[sent:]:
                self.wfile.write(json.dumps({"type": "ADDED", "object": item}).encode() + b"\n")
                sent += 1


class AggregatedServer(socketserver.ThreadingMixIn, socketserver.UnixStreamServer):
    """The egress proxy, and behind it an openshift-apiserver that lists what `add` has stored."""

    daemon_threads = True
    request_queue_size = socket.SOMAXCONN

    def __init__(self, cluster, path):
        super().__init__(str(path), Handler)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(certificates.issue(
            cluster, "openshift-apiserver", hosts=["openshift-apiserver.default.svc"]))
        self.objects = {group: [] for group in GROUPS}
        self.closed = threading.Event()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def add(self, group, namespace):
        name = str(len(self.objects[group]) + 2)
        self.objects[group].append({"metadata": {
            "namespace": namespace, "name": name, "uid": name, "resourceVersion": name}})

    def server_close(self):
        self.closed.set()
        self.shutdown()
        super().server_close()
