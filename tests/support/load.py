"""Many requests at once, timed for the benchmarks."""
import http.client
import json
import ssl
import time
from concurrent.futures import ThreadPoolExecutor


def post_all(cluster, requests, clients, headers=None, status=201):
    """Return each request's seconds, and the seconds for all, on connections that are kept open."""
    tls = ssl.create_default_context(cafile=cluster.pki / "ca.crt")
    tls.load_cert_chain(cluster.admin)

    def client(share):
        connection = http.client.HTTPSConnection("127.0.0.1", cluster.port, context=tls)
        connection.connect()
        seconds = []
        for path, body in share:
            start = time.perf_counter()
            connection.request("POST", path, json.dumps(body).encode(),
                               {"Content-Type": "application/json", **(headers or {})})
            response = connection.getresponse()
            text = response.read()
            assert response.status == status, text
            seconds.append(time.perf_counter() - start)
        connection.close()
        return seconds

    start = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        each = sum(pool.map(client, [requests[n::clients] for n in range(clients)]), [])
    return each, time.perf_counter() - start
