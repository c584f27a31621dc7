"""Ordinary users, and what they deploy."""
import subprocess

from harness import BINARIES


class User:
    """kubectl, with a kubeconfig from `davit kubeconfig`."""

    def __init__(self, davit, *words):
        result = davit("kubeconfig", *words)
        assert result.returncode == 0, result.stderr
        self.davit, self.kubeconfig = davit, davit.write(result.stdout)

    def __call__(self, *words, check=True, **options):
        result = subprocess.run(
            [BINARIES / "kubectl", "--kubeconfig", self.kubeconfig, *map(str, words)],
            env=self.davit.env, capture_output=True, text=True, timeout=90, **options)
        assert not check or result.returncode == 0, result.stderr
        return result


def deployment(name, replicas=1, context=None):
    container = {"name": "c", "image": "image", **({"securityContext": context} if context else {})}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": {
        "replicas": replicas, "selector": {"matchLabels": {"app": name}},
        "template": {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}}}}
