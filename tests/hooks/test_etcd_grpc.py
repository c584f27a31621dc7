"""An etcd whose client port speaks only gRPC. The packaged etcd cannot be told to, so an HAProxy in
front of it lets nothing else through."""
import select
import socket
import socketserver
import subprocess
import threading
from contextlib import suppress

import pytest

from harness import free_port, nested, wait_for
from storage import as_json, start_etcd

NAME = "v1.old.io"


@pytest.mark.parametrize("scheme", ["https", "http"])
def test_the_wait_and_the_fixup_pass_through_a_grpc_only_port(cluster, davit, scheme):
    def joined(name):
        return davit.write("".join((cluster.pki / f"{name}.{end}").read_text()
                                   for end in ("crt", "key")))

    etcd, port = start_etcd(cluster), free_port()
    etcd.put(f"/kubernetes.io/apiservices/{NAME}", as_json(NAME))
    verify = f"verify required ca-file {cluster.pki}/etcd-ca.crt"
    tls = f"ssl crt {joined('etcd-server')} {verify} alpn h2,http/1.1" * (scheme == "https")
    config = davit.write(f"""
defaults
  mode http
  timeout connect 5s
  timeout client 5m
  timeout server 5m
listen grpc
  bind 127.0.0.1:{port} {tls}
  http-request silent-drop unless {{ req.hdr(content-type) -m beg application/grpc }}
  server etcd {etcd.url.removeprefix("https://")} ssl crt {joined("etcd-client")} {verify} alpn h2
""")
    client = {"urls": [f"{scheme}://127.0.0.1:{port}"],
              **dict.fromkeys(["ca", "certFile", "keyFile"] * (scheme == "http"))}
    server = cluster.start({"etcdConfig": None}, nested("etcdClientInfo", client))
    server.wait_for_log("waiting for etcd")
    davit.adopt(subprocess.Popen(["haproxy", "-db", "-f", config], env=davit.env))
    log = server.wait_ready().log
    assert log.index(f"copied /kubernetes.io/apiservices/{NAME}") < log.index("started kube-api")
    assert cluster.request("GET", f"/apis/apiregistration.k8s.io/v1/apiservices/{NAME}")[0] == 200
    # On a busy machine, a later poll can time out behind kube-apiserver's hundred handshakes. That
    # davit is ready shows that one has passed since.
    before, _, after = "\n".join(server.own_lines).partition("started kube-apiserver")
    assert "warning" not in before
    assert all("timed out" in line for line in after.splitlines() if "warning" in line)


@pytest.mark.usefixtures("stand_in")
def test_a_connection_that_has_gone_silent_is_not_used_for_ever(cluster):
    etcd_port, links, silenced = int(start_etcd(cluster).url.rpartition(":")[2]), [], []

    class Link(socketserver.BaseRequestHandler):
        def handle(self):
            links.append(self)
            with socket.create_connection(("127.0.0.1", etcd_port)) as far, suppress(OSError):
                other = {far: self.request, self.request: far}
                while data := (source := select.select(list(other), [], [])[0][0]).recv(65536):
                    if self not in silenced:
                        other[source].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Link) as relay:
        relay.daemon_threads = True
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        urls = [f"https://127.0.0.1:{relay.server_address[1]}"]
        server = cluster.run({"etcdConfig": None}, nested("etcdClientInfo.urls", urls), status=True)
        wait_for(lambda: "davit_etcd_up 1" in server.status("/metrics")[1], "a reading")
        silenced.extend(links)
        server.wait_for_log("etcd is down")
        wait_for(lambda: server.metric("davit_etcd_up") == 1, "a new connection")
        server.stop()
        relay.shutdown()
