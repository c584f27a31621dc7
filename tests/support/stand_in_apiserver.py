#!/usr/bin/python3 -IS
"""Plays a healthy kube-apiserver that stores nothing, for a small part of the real one's CPU time.

It is for tests of how davit handles processes and files, where another test covers the same kind
of case on the real server. The real one, which REAL_APISERVER names, answers davit's questions
about flags.
"""
import os
import signal
import socket
import ssl
import sys
import threading

NAMESPACE = f'{{"kind": "Namespace", "metadata": {{"name": "default", "uid": "{os.getpid()}"}}}}'
PAGES = {"/livez": "ok", "/readyz": "ok", "/api/v1/namespaces/default": NAMESPACE}
NOT_FOUND = '{"kind": "Status", "status": "Failure", "reason": "NotFound", "code": 404}'


def make_tls(flags):
    def context(certificate, key):
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(certificate, key)
        return tls

    def choose(connection, name, _):
        if name == davits_name:
            connection.context = for_davit

    files, _, davits_name = flags["--tls-sni-cert-key"].rpartition(":")
    for_davit = context(*files.split(","))
    usual = context(flags["--tls-cert-file"], flags["--tls-private-key-file"])
    usual.sni_callback = choose
    return usual


def serve(tls, plain):
    try:
        with tls.wrap_socket(plain, server_side=True) as connection, \
                connection.makefile() as lines:
            while request := lines.readline():
                while lines.readline().strip():
                    pass
                page = PAGES.get(request.split()[1].partition("?")[0])
                status, body = ("200 OK", page) if page else ("404 Not Found", NOT_FOUND)
                connection.sendall(
                    f"HTTP/1.1 {status}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
    except OSError:
        pass


def main():
    flags = dict(word.partition("=")[::2] for word in sys.argv[1:])
    if "--help" in flags or "--version" in flags:
        os.execv(os.environ["REAL_APISERVER"], ["kube-apiserver", *sys.argv[1:]])
    # A shutdown delay lasts until the process is killed.
    signal.signal(signal.SIGTERM,
                  signal.SIG_IGN if "--shutdown-delay-duration" in flags else lambda *_: sys.exit())
    tls = make_tls(flags)
    listener = socket.create_server((flags["--bind-address"], int(flags["--secure-port"])))
    while True:
        threading.Thread(target=serve, args=(tls, listener.accept()[0]), daemon=True).start()


if __name__ == "__main__":
    main()
