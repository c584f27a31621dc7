"""Inputs that can be made at any size, for the tests and the benchmark of davit's limits."""
import json

from harness import MASTER, arguments, nested, plugins
from storage import apiservice


def numbered(pattern, count):
    return [pattern.format(number) for number in range(count)]


def config(content):
    return json.dumps({**MASTER, **content}, indent=1)


def aliases(levels, leaf):
    """Each level names the one before it ten times."""
    return f"kind: MasterConfig\ndnsConfig:\n  l0: &l0 {leaf}\n" + "".join(
        f"  l{n + 1}: &l{n + 1} [{', '.join([f'*l{n}'] * 10)}]\n" for n in range(levels))


def audit_policy(count):
    rules = [{"level": "Metadata", "users": [user]} for user in numbered("user-{}", count)]
    return config({"auditConfig": {"enabled": True, "policyConfiguration": {
        "apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": rules}}})


def kubeconfig(count):
    names, cluster = numbered("name-{}", count), {"server": "https://127.0.0.1:1"}
    return json.dumps({
        "apiVersion": "v1", "kind": "Config",
        "clusters": [{"name": name, "cluster": cluster} for name in names],
        "users": [{"name": name, "user": {"token": name}} for name in names],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}} for name in names]})


def apiservices(count):
    return "\n---\n".join(json.dumps(apiservice(name)) for name in numbered("v1.g{}.io", count))


def manifests(count):
    return "\n---\n".join(
        json.dumps({"apiVersion": "v1", "kind": "ConfigMap", "data": {"key": "value"},
                    "metadata": {"name": name, "namespace": "default"}})
        for name in numbered("name-{}", count))


# Each makes a config with so many of one thing.
CONFIGS = {
    "list items": lambda count: config({"corsAllowedOrigins": numbered("//host-{}$", count)}),
    "named certificates": lambda count: config(nested("servingInfo.namedCertificates", [
        {"certFile": f"{name}.crt", "keyFile": f"{name}.key", "names": [name]}
        for name in numbered("host-{}", count)])),
    "unknown fields": lambda count: config(dict.fromkeys(numbered("field{}", count), 1)),
    "unknown flags": lambda count: config(
        arguments(**dict.fromkeys(numbered("flag-{}", count), ["1"]))),
    "unknown plugins": lambda count: config(plugins(dict.fromkeys(
        numbered("Plugin{}", count), {"configuration": {"kind": "Some"}}))),
    "unknown feature gates": lambda count: config(
        arguments(feature_gates=numbered("Gate{}=true", count))),
    "audit rules": audit_policy,
}

# Each is a config past one limit, and the words that refuse it.
REFUSED = {
    "file size": (lambda: "#" * ((8 << 20) + 1), "limit of 8 MiB"),
    "nesting": (lambda: "dnsConfig: " + "[" * 1000000, "limit of 64 levels"),
    "values": (lambda: "dnsConfig: [" + "a," * 1000000 + "]", "limit of a million values"),
    "values through aliases": (lambda: aliases(30, "a"), "limit of a million values"),
    "text through aliases": (lambda: aliases(30, "a" * 100000), "limit of 16 MiB"),
    "list items": (lambda: CONFIGS["list items"](4097), "the limit is 4096"),
    "mapping items": (lambda: CONFIGS["unknown fields"](100000), "the limit is 4096"),
    "%TAG lines": (lambda: "".join(numbered("%TAG !t{}! x\n", 300000)).encode(), "1,000 %TAG"),
    "%TAG lines in UTF-16": (
        lambda: "".join(numbered("%TAG !t{}! x\n", 100000)).encode("utf-16"), "1,000 %TAG"),
    "flags over all layers": (lambda: config({"kubernetesMasterConfig": {
        key: dict.fromkeys(numbered(f"{prefix}{{}}", 4000), "1")
        for prefix, key in [("a", "apiServerArguments"), ("b", "APIServerArguments")]}}),
        "over all layers, the limit is 4096"),
    "one argument": (lambda: config(arguments(external_hostname=["a" * 100001])), "100,000 bytes"),
    "all arguments": (lambda: config(arguments(api_audiences=["a" * 100000] * 11)), "1 MiB in all"),
    "files drawn in": (lambda: config(plugins(
        {name: {"location": name} for name in numbered("Plugin{}", 4000)})), "limit of 64 files"),
    "findings": (lambda: "kind: MasterConfig\napiVersion: v1\ndnsConfig: &entry "
                 + json.dumps(dict.fromkeys(numbered("key{}", 100), 1))
                 + "\nservingInfo: {namedCertificates: [" + "*entry," * 4000 + "]}",
                 "limit of 20,000 findings"),
}
