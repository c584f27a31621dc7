"""A real etcd of a test's own, and values as OpenShift stored them."""
import json
import ssl
import subprocess
import urllib.request
from base64 import b64decode, b64encode

from harness import BINARIES, free_port, quietly, wait_for


def encode(fields):
    """A request for etcd's gateway, which takes bytes as base64."""
    return json.dumps(fields, default=lambda value: b64encode(value).decode())


class Gateway:
    """Reads and writes the etcd that a cluster's config names."""

    def __init__(self, cluster):
        self.url = cluster.settings["etcdClientInfo"]["urls"][0]
        tls = ssl.create_default_context(cafile=cluster.pki / "etcd-ca.crt")
        tls.load_cert_chain(cluster.pki / "etcd-client.crt", cluster.pki / "etcd-client.key")
        self.opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls))

    def call(self, path, **fields):
        with self.opener.open(f"{self.url}/v3/{path}", encode(fields).encode(), 30) as reply:
            return json.load(reply)

    def put(self, key, value):
        self.call("kv/put", key=key.encode(), value=value)

    def delete(self, key):
        self.call("kv/deleterange", key=key.encode())

    def read(self, prefix):
        """The values under a prefix that ends with a slash, by the rest of their keys."""
        reply = self.call("kv/range", key=prefix.encode(), range_end=prefix[:-1].encode() + b"0")
        return {b64decode(pair["key"]).decode()[len(prefix):]: b64decode(pair.get("value", ""))
                for pair in reply.get("kvs", [])}

    def revision(self):
        return int(self.call("kv/range", key=b"x")["header"]["revision"])


def start_etcd(cluster, *flags, program=BINARIES / "etcd"):
    """Run the etcd that the config would embed, over mutual TLS, and return its gateway."""
    gateway = Gateway(cluster)
    cluster.davit.adopt(subprocess.Popen(
        [program, "--data-dir=../own-etcd", f"--listen-client-urls={gateway.url}",
         f"--advertise-client-urls={gateway.url}",
         f"--listen-peer-urls=http://127.0.0.1:{free_port()}", "--cert-file=etcd-server.crt",
         "--key-file=etcd-server.key", "--trusted-ca-file=etcd-ca.crt", "--client-cert-auth",
         "--heartbeat-interval=10", "--election-timeout=100", *flags],
        cwd=cluster.pki, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))
    wait_for(quietly(lambda: gateway.opener.open(f"{gateway.url}/health", timeout=5)), "etcd")
    return gateway


def apiservice(name, version="v1", **spec):
    """An APIService whose service does not exist, so that nothing is ever dialled."""
    api_version, _, group = name.partition(".")
    return {"apiVersion": f"apiregistration.k8s.io/{version}", "kind": "APIService",
            "metadata": {"name": name},
            "spec": {"group": group, "version": api_version, "groupPriorityMinimum": 1000,
                     "versionPriority": 15, "service": {"namespace": "absent", "name": "api"},
                     **spec}}


def as_json(name):
    value = apiservice(name, "v1beta1")
    value["metadata"].update(uid=f"uid-{name}", creationTimestamp="2017-08-01T10:00:00Z")
    return json.dumps(value).encode()


def as_protobuf(name):
    def message(*fields):
        encoded = b""
        for number, value in fields:
            if isinstance(value, int):
                encoded += bytes([number << 3, value])
            else:
                value = value.encode() if isinstance(value, str) else value
                assert len(value) < 128
                encoded += bytes([number << 3 | 2, len(value)]) + value
        return encoded

    version, _, group = name.partition(".")
    spec = message((1, message((1, "absent"), (2, "api"))), (2, group), (3, version), (7, 100),
                   (8, 15))
    return b"k8s\0" + message(
        (1, message((1, "apiregistration.k8s.io/v1beta1"), (2, "APIService"))),
        (2, message((1, message((1, name), (5, "uid"))), (2, spec))))


ENCRYPTED = b"k8s:enc:aescbc:v1:key1:\x00\xff\x13"
