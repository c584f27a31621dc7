"""--status-address, the console redirect, and the runner."""
import os
import re
import signal
import socket
import subprocess

import pytest

import alerts
import certificates
from harness import HOOKS, KUBE, UNGUARDED, all_hooks, free_port, nested, published_hooks, wait_for

CONFIG_MAPS = "/api/v1/namespaces/openshift-web-console/configmaps"
CONFIG_MAP = f"{CONFIG_MAPS}/webconsole-config"
BROWSER = {"Accept": "text/html"}


def console(text):
    return {"metadata": {"name": "webconsole-config"}, "data": {"webconsole-config.yaml": text}}


def at(url):
    return console(f"clusterInfo:\n  consolePublicURL: {url}\n")


def location(server):
    return server.status("/", BROWSER)[2]["Location"]


def hooks_of(server):
    return [hook["name"] for hook in server.snapshot()["hooks"]]


@pytest.fixture(scope="module")
def served(module_davit):
    cluster = module_davit.init()
    cluster.server = cluster.run(status=True, words=["--backup-dir", cluster.folder / "backups"])
    cluster.create("/api/v1/namespaces", {"metadata": {"name": "openshift-web-console"}})
    yield cluster
    cluster.server.stop()


@pytest.mark.smoke
def test_readyz_lists_every_hook_as_upstream_does(served):
    assert served.server.status("/livez")[:2] == served.server.status("/readyz")[:2] == (200, "ok")
    hooks = hooks_of(served.server)
    assert published_hooks(hooks) == HOOKS
    assert served.server.status("/readyz?verbose")[1].splitlines() == [
        "[+]etcd ok", "[+]kube-apiserver ok", *(f"[+]poststarthook/{name} ok" for name in hooks),
        "readyz check passed"]


@pytest.mark.smoke
def test_metrics_are_in_prometheus_text(served):
    _, text, headers = served.server.status("/metrics")
    assert headers["Content-Type"].startswith("text/plain; version=0.0.4")
    for line in text.splitlines():
        if not line.startswith("#"):
            name = re.fullmatch(r'(\w+?)(_bucket|_sum|_count)?(\{(\w+="[^"]+",?)+\})? [\d.]+',
                                line)[1]
            assert re.search(rf"^# TYPE {name} (gauge|counter|histogram)$", text, re.M)
    assert "\ndavit_ready 1\n" in text
    assert {served.server.metric("davit_hook_ready", name)
            for name in hooks_of(served.server)} == {1}


def test_promtool_takes_the_metrics_and_the_alerts_use_no_others(served):
    text = served.server.status("/metrics")[1]
    subprocess.run([alerts.PROMTOOL, "check", "metrics"], input=text, text=True, check=True)
    used = set(re.findall(r"davit_\w+", " ".join(rule["expr"] for rule in alerts.RULES)))
    assert len(used) > 10 and used <= set(re.findall(r"^davit_\w+", text, re.M))
    status = served.server.snapshot()
    assert re.findall(r'^davit_server_info{server="(.*)",version="(.*)"} 1$', text, re.M) == [
        ("etcd", status["storage"]["version"]), ("kube-apiserver", status["serverVersion"])]


@pytest.mark.smoke
def test_the_redirect_follows_the_config_map(served):
    server = served.server
    status, _, headers = server.status("/", BROWSER)
    assert (status, headers["Retry-After"]) == (503, "3")
    served.create(CONFIG_MAPS, at("https://one.example.com/console/"))
    wait_for(lambda: location(server) == "https://one.example.com/console/", "the first URL")
    assert server.status("/", {"User-Agent": "Mozilla/5.0"})[0] == 302
    assert server.status("/", {"User-Agent": "Mozilla/5.0", "Accept": "application/json"})[0] == 200
    assert server.status("/console", BROWSER)[0] == 404

    served.change("PUT", CONFIG_MAP, at("http://two.example.com"))
    wait_for(lambda: location(server) == "http://two.example.com", "the second URL")
    served.change("DELETE", CONFIG_MAP)
    wait_for(lambda: server.status("/", BROWSER)[0] == 503, "the URL to go")


@pytest.mark.parametrize("bad, cause", [
    (at('"https://a.example.com/\\r\\nSet-Cookie: x"'), "not a plain http or https URL"),
    (at("javascript:alert(1)"), "not a plain http or https URL"),
    (console("clusterInfo: [\n"), "not valid YAML"),
    (console("just words"), "expected a mapping"),
])
def test_a_bad_config_map_is_named_and_the_last_good_url_stays(served, bad, cause):
    server = served.server
    served.create(CONFIG_MAPS, at("https://good.example.com"))
    wait_for(lambda: location(server) == "https://good.example.com", "the good URL")
    served.change("PUT", CONFIG_MAP, bad)
    wait_for(lambda: re.search(f"warning: .*{cause}", server.status("/readyz?verbose")[1]),
             "the notice")
    assert re.search(f"ConfigMap openshift-web-console/webconsole-config: .*{cause}", server.log)
    assert (location(server), server.status("/readyz")[0]) == ("https://good.example.com", 200)
    served.change("DELETE", CONFIG_MAP)
    wait_for(lambda: "warning" not in server.status("/readyz?verbose")[1], "the notice to go")


@pytest.mark.parametrize("request_text, status", [
    ("POST /readyz HTTP/1.1\r\n\r\n", b"501"),
    ("GET /readyz HTTP/1.1\r\nContent-Length: 10\r\n\r\n", b"413"),
    (f"GET /readyz HTTP/1.1\r\nCookie: {'a' * 33000}\r\n\r\n", b"400"),
], ids=["method", "body", "headers"])
def test_the_status_server_has_limits(served, request_text, status):
    with socket.create_connection(("127.0.0.1", served.server.status_port), 30) as connection:
        connection.sendall(request_text.encode())
        assert connection.recv(100).split()[1] == status


def test_the_configs_url_stands_in_and_a_skipped_hook_does_not_run(cluster):
    server = cluster.run({**KUBE, "consolePublicURL": "https://config.example.com"}, status=True,
                         env={"DAVIT_SKIP_HOOK": "openshift.io-bootstrap"})
    assert location(server) == "https://config.example.com"
    cluster.create("/api/v1/namespaces", {"metadata": {"name": "openshift-web-console"}})
    cluster.create(CONFIG_MAPS, at("https://cluster.example.com"))
    wait_for(lambda: location(server) == "https://cluster.example.com", "the cluster's URL")
    cluster.change("DELETE", CONFIG_MAP)
    wait_for(lambda: location(server) == "https://config.example.com", "the config's URL")

    checks = server.status("/readyz?verbose")[1]
    assert "webconsolepublicurl" in checks and "bootstrap" not in checks
    result = cluster.kubectl("get", "clusterrole", "sudoer", check=False)
    assert result.returncode == 1 and "NotFound" in result.stderr


def test_a_failing_hook_shows_its_reason_is_retried_and_leaves_the_server_up(cluster, davit):
    weak = str(certificates.issue(cluster, "weak"))
    kubeconfig = davit.write({
        "current-context": "c", "contexts": [{"name": "c", "context": {"user": "u"}}],
        "users": [{"name": "u", "user": {"client-certificate": weak, "client-key": weak}}]})
    server = cluster.start(nested("masterClients.openshiftLoopbackKubeConfig", str(kubeconfig)),
                           status=True)
    server.wait_for_log("hook openshift.io-webconsolepublicurl failed")
    wait_for(lambda: server.metric("davit_hook_failures_total", "openshift.io-bootstrap") > 2,
             "retries")
    status, text, _ = server.status("/readyz?verbose")
    assert status == 503 and "[+]kube-apiserver ok" in text
    assert re.search(r'^\[-\]poststarthook/openshift.io-bootstrap failed: .*"weak"', text, re.M)
    assert server.log.count("hook openshift.io-bootstrap failed") == 1
    assert "davit: ready" not in server.log and server.status("/livez")[0] == 200

    cluster.kubectl("create", "clusterrolebinding", "w", "--clusterrole=cluster-admin",
                    "--user=weak")
    assert server.wait_ready().status("/readyz")[0] == 200
    server.stop()


def test_readyz_follows_the_apiservers_own(cluster):
    server = cluster.run(status=True, words=["--skip-hook", ",".join(all_hooks()), *UNGUARDED])
    os.kill(server.pid("etcd"), signal.SIGSTOP)
    wait_for(lambda: "[-]kube-apiserver failed: " in server.status("/readyz")[1], "the outage")
    os.kill(server.pid("etcd"), signal.SIGCONT)
    wait_for(lambda: server.status("/readyz")[0] == 200, "the recovery")


def test_a_status_address_in_use_starts_nothing(cluster, davit):
    with socket.create_server(("127.0.0.1", free_port())) as taken:
        server = cluster.start(words=["--status-address", "%s:%d" % taken.getsockname()])
        assert "--status-address: 127.0.0.1:" in server.failure()
    assert "started" not in server.log and davit.leftovers() == []


def test_a_client_that_never_reads_is_no_longer_read_from(served):
    with socket.create_connection(("127.0.0.1", served.server.status_port), 2) as connection:
        with pytest.raises(OSError):
            for _ in range(100):
                connection.sendall(b"GET /metrics HTTP/1.1\r\n\r\n" * 40000)
    assert served.server.status("/livez")[0] == 200
