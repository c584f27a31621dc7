"""Calls davit's webhook port as kube-apiserver would."""
import http.client
import json
import socket
import ssl
from base64 import b64decode

SECRET = "/api/v1/namespaces/kube-system/secrets/davit-cluster-quota"


def is_open(port):
    with socket.socket() as connection:
        return connection.connect_ex(("127.0.0.1", port)) == 0


class Caller:
    """Has the credentials of a cluster that is running."""

    def __init__(self, cluster):
        (kubeconfig,) = (cluster.davit.folder / "tmp").glob("*/*/webhook.kubeconfig")
        (self.user,) = json.loads(kubeconfig.read_text())["users"]
        self.port = cluster.port + 1
        self.own = cluster.davit.write(b"".join(map(b64decode, self.user["user"].values())))
        secret = cluster.request("GET", SECRET)[1]
        self.authority = b64decode(secret["data"]["certificate"]).decode()

    def call(self, path, body, identity="own", length=None):
        """Return the HTTP status, and the review's response if there is one."""
        tls = ssl.create_default_context(cadata=self.authority)
        if identity:
            tls.load_cert_chain(self.own if identity == "own" else identity)
        text = body if isinstance(body, str) else json.dumps(body)
        connection = http.client.HTTPSConnection("127.0.0.1", self.port, context=tls, timeout=30)
        connection.request("POST", path, text, {"Content-Length": length or len(text)})
        reply = connection.getresponse()
        return reply.status, json.load(reply)["response"] if reply.status == 200 else None
