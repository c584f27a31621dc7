"""Pods that are each as long as they can be in one way, and that an ordinary user may not make."""
from sccs import pod

PRIVILEGED = {"privileged": True}


def with_containers(count, last=PRIVILEGED, **spec):
    """Only the last is at fault, so that all must be looked at."""
    body = pod(context=last, **spec)
    body["spec"]["containers"][:0] = [{"name": f"c{n}", "image": "i"} for n in range(count)]
    return body


def with_ports(count):
    body = pod(context=PRIVILEGED)
    body["spec"]["containers"][0]["ports"] = [
        {"containerPort": number, "hostPort": number} for number in range(1, count)]
    return body


HUGE = {
    "groups": lambda: pod(context=PRIVILEGED, securityContext={"supplementalGroups": [1] * 500000}),
    "containers": lambda: with_containers(5000),
    "too-many-parts": lambda: with_containers(16000),
    "capabilities": lambda: pod(context={**PRIVILEGED, "capabilities": {
        side: [f"C{number}" for number in range(50000)] for side in ("add", "drop")}}),
    "sysctls": lambda: pod(context=PRIVILEGED, securityContext={
        "sysctls": [{"name": f"kernel.s{number}", "value": "1"} for number in range(25000)]}),
    "volumes": lambda: pod(context=PRIVILEGED, volumes=[
        {"name": f"v{number}", "hostPath": {"path": "/"}} for number in range(8000)]),
    "ports": lambda: with_ports(8000),
    "seccomp": lambda: with_containers(2000, securityContext={
        "seccompProfile": {"type": "Localhost", "localhostProfile": "p" * 800000}}),
    "selinux": lambda: with_containers(2000, securityContext={
        "seLinuxOptions": {"level": "s0:" + "c1," * 250000}}),
}
