"""Starts and stops a folder's servers as controller-runtime's envtest does: with its flags, its
certificates, its probes and its signals. As a program, it starts them and then waits to be killed.
"""
import http.client
import ipaddress
import os
import re
import shutil
import signal
import ssl
import subprocess
import sys
import tempfile
import time
from datetime import datetime, timedelta, timezone
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID

from harness import Cluster, free_port, quietly, wait_for

PEM = serialization.Encoding.PEM


class Identity:
    """Good for a week, as envtest's are. With no issuer, it is an authority."""

    def __init__(self, name, groups=(), issuer=None, extension=None):
        self.key = ec.generate_private_key(ec.SECP256R1())
        self.subject = x509.Name([
            *(x509.NameAttribute(NameOID.ORGANIZATION_NAME, group) for group in groups),
            x509.NameAttribute(NameOID.COMMON_NAME, name)])
        now, signer = datetime.now(timezone.utc), issuer or self
        builder = x509.CertificateBuilder(
            signer.subject, self.subject, self.key.public_key(), x509.random_serial_number(), now,
            now + timedelta(7))
        builder = builder.add_extension(extension or x509.BasicConstraints(not issuer, None), False)
        self.certificate = builder.sign(signer.key, hashes.SHA256()).public_bytes(PEM)
        self.private = self.key.private_bytes(PEM, serialization.PrivateFormat.PKCS8,
                                              serialization.NoEncryption())

    def write(self, stem):
        stem.with_suffix(".crt").write_bytes(self.certificate)
        stem.with_suffix(".key").write_bytes(self.private)


class Environment(Cluster):
    """`flags` replace the defaults, and None takes one out, as with `Configure()`."""

    def __init__(self, assets, env, **flags):
        self.assets, self.env = Path(assets), env
        self.flags = {name.replace("_", "-"): value for name, value in flags.items()}
        self.processes = []
        self.data = self.temporary_folder()

    def temporary_folder(self):
        return Path(tempfile.mkdtemp(prefix="k8s_test_framework_", dir=self.env["TMPDIR"]))

    def has_flag(self, program, flag):
        text = subprocess.run([self.assets / program, "--help"], env=self.env, check=True,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout
        return re.search(rf"(?m)^\s*--{flag}\b", text) is not None

    def launch(self, program, flags, connect, path):
        def is_healthy():
            connection = connect()
            connection.request("GET", path)
            return connection.getresponse().status == 200

        with open(self.output.name, "a") as output:
            process = subprocess.Popen(
                [self.assets / program,
                 *(f"--{name}={value}" for name, value in sorted(flags.items()) if value)],
                env=self.env, stdin=subprocess.DEVNULL, stdout=output, stderr=output,
                process_group=0)
        self.processes.append(process)
        wait_for(lambda: quietly(is_healthy)() or process.poll() is not None, program)
        return process.poll() is None

    def make_certificates(self):
        self.pki = self.temporary_folder()
        authority, self.clients = Identity("envtest-environment"), Identity("envtest-environment")
        names = [x509.DNSName("localhost"), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]
        Identity("localhost", (), authority, x509.SubjectAlternativeName(names)).write(
            self.pki / "apiserver")
        Identity("envtest-environment").write(self.pki / "sa-signer")
        (self.pki / "client-cert-auth-ca.crt").write_bytes(self.clients.certificate)
        (self.pki / "ca.crt").write_bytes(authority.certificate)
        self.admin = self.add_user("admin", "system:masters")

    def add_user(self, name, *groups):
        user, path = Identity(name, groups, self.clients), self.pki / f"{name}.pem"
        path.write_bytes(user.certificate + user.private)
        return path

    def start(self):
        """Return whether both servers came up."""
        self.output = tempfile.NamedTemporaryFile("r", dir=Path(self.env["TMPDIR"]).parent)
        etcd_port, self.port = free_port(), free_port()
        etcd = f"http://127.0.0.1:{etcd_port}"
        no_sync = "true" if self.has_flag("etcd", "unsafe-no-fsync") else None
        assert self.launch("etcd", {
            "advertise-client-urls": etcd, "listen-client-urls": etcd, "data-dir": self.data,
            "listen-peer-urls": f"http://127.0.0.1:{free_port()}", "unsafe-no-fsync": no_sync},
            lambda: http.client.HTTPConnection("127.0.0.1", etcd_port), "/health"), self.log
        self.make_certificates()
        assert not self.has_flag("kube-apiserver", "insecure-port")
        assert self.has_flag("kube-apiserver", "secure-port")
        tls = ssl.create_default_context(cafile=self.pki / "ca.crt")
        return self.launch("kube-apiserver", {
            "allow-privileged": "true", "authorization-mode": "RBAC", "bind-address": "127.0.0.1",
            "cert-dir": self.pki, "client-ca-file": self.pki / "client-cert-auth-ca.crt",
            "disable-admission-plugins": "ServiceAccount", "etcd-servers": etcd,
            "secure-port": self.port, "service-account-issuer": f"https://127.0.0.1:{self.port}/",
            "service-account-key-file": self.pki / "sa-signer.crt",
            "service-account-signing-key-file": self.pki / "sa-signer.key",
            "service-cluster-ip-range": "10.0.0.0/24", **self.flags},
            lambda: http.client.HTTPSConnection("127.0.0.1", self.port, context=tls), "/healthz")

    @property
    def log(self):
        return Path(self.output.name).read_text()

    def stop(self, keeps_data=False):
        """Return the exit status of kube-apiserver."""
        statuses = {}
        while self.processes:
            process = self.processes.pop()
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGTERM)
            statuses[process.args[0].name] = process.wait(20)
        for folder in [self.pki] if keeps_data else [self.pki, self.data]:
            shutil.rmtree(folder, ignore_errors=True)
        assert statuses["etcd"] == -signal.SIGTERM, "etcd ends by raising the signal again"
        return statuses["kube-apiserver"]

    def __enter__(self):
        assert self.start(), self.log[-4000:]
        return self

    def __exit__(self, *_):
        assert not self.processes or self.stop() == 0, self.log[-4000:]


if __name__ == "__main__":
    with Environment(sys.argv[1], dict(os.environ)):
        print("started", flush=True)
        time.sleep(600)
