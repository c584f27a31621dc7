"""A stand-in for Karmada's aggregated server: its list of clusters, and its proxy to each."""
import json
import ssl
import threading
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import certificates
from harness import wait_for

GROUP = "/apis/cluster.karmada.io/v1alpha1"


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *words):
        pass

    def do_GET(self):
        members = self.server.members
        name, proxy, rest = self.path.removeprefix(f"{GROUP}/clusters/").partition("/proxy")
        if proxy:
            self.server.users.add(self.headers["X-Remote-User"])
            if members[name]:
                return self.reply(*members[name](rest, self.headers["Accept"]))
            return self.reply(503, json.dumps({"kind": "Status", "message": "agent is away"}))
        if self.path.startswith(f"{GROUP}/clusters"):
            return self.reply(200, json.dumps({"kind": "ClusterList", "items": [
                {"metadata": {"name": name}, "spec": {"syncMode": "Pull"}} for name in members]}))
        self.reply(200 if self.path.startswith(GROUP) else 404, json.dumps({
            "kind": "APIResourceList", "groupVersion": "cluster.karmada.io/v1alpha1",
            "resources": [{"name": "clusters", "kind": "Cluster", "verbs": ["list"]}]}))

    def reply(self, status, text):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", len(text.encode()))
        self.end_headers()
        self.wfile.write(text.encode())


def aggregate(hub, members):
    """Serve behind the hub. A member is a function from a path and Accept to a status and text."""
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=hub.pki / "proxy-ca.crt")
    tls.verify_mode = ssl.CERT_REQUIRED
    tls.load_cert_chain(certificates.issue(hub, "karmada", hosts=["karmada.default.svc"]))
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    server.members, server.users = members, set()
    threading.Thread(target=server.serve_forever, daemon=True).start()
    hub.create("/api/v1/namespaces/default/services", {
        "metadata": {"name": "karmada"},
        "spec": {"type": "ExternalName", "externalName": "localhost"}})
    hub.create("/apis/apiregistration.k8s.io/v1/apiservices", {
        "metadata": {"name": "v1alpha1.cluster.karmada.io"},
        "spec": {"group": "cluster.karmada.io", "version": "v1alpha1", "versionPriority": 10,
                 "groupPriorityMinimum": 2000,
                 "caBundle": b64encode((hub.pki / "ca.crt").read_bytes()).decode(),
                 "service": {"namespace": "default", "name": "karmada",
                             "port": server.server_port}}})
    wait_for(lambda: hub.request("GET", f"{GROUP}/clusters")[0] == 200, "the aggregated API")
    return server
