"""Building blocks for the tests and benchmarks of the guards other than SCCs."""
from harness import FORCED_OFF, FORCED_ON, plugins
from sccs import DEV

RBAC = "rbac.authorization.k8s.io/v1"
SCOPES = "Impersonate-Extra-scopes.authorization.openshift.io"
PROFILE = "security.openshift.io/csi-ephemeral-volume-profile"
CONFIGS = {
    "ExternalIPRanger": {"externalIPNetworkCIDRs": ["192.0.2.0/24", "!192.0.2.128/25"]},
    "RestrictedEndpointsAdmission": {"restrictedCIDRs": ["10.128.0.0/14", "fd01::/48"]},
    "ClusterResourceOverride": {"limitCPUToMemoryPercent": 200, "cpuRequestToLimitPercent": 25,
                                "memoryRequestToLimitPercent": 50},
    "RunOnceDuration": {"activeDeadlineSecondsOverride": 600},
    "PodNodeConstraints": {"nodeSelectorLabelBlacklist": ["rack"]},
    "ImagePolicy": {"executionRules": [
        {"name": "bad", "reject": True, "matchRegistries": ["bad.invalid"]}]},
    "OriginPodNodeEnvironment": None,
    "CSIInlineVolumeSecurity": None,
    "RestrictSubjectBindings": None,
}


def configured(name, configuration=None):
    """Turns one guard on, with this config or else its usual one."""
    configuration = configuration or CONFIGS[name]
    return plugins({name: {"configuration": configuration} if configuration else FORCED_ON})


ALL = [*map(configured, CONFIGS), plugins({"ServiceAccount": FORCED_OFF})]


def manifest(version, kind, name="x", metadata=None, **fields):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name, **(metadata or {})},
            **fields}


def container_pod(image="image", resources=None, **spec):
    container = {"name": "c", "image": image, **({"resources": resources} if resources else {})}
    return manifest("v1", "Pod", spec={"containers": [container], **spec})


def deployment(pod):
    labels = {"app": "x"}
    return manifest("apps/v1", "Deployment", spec={
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod["spec"]}})


def service(*addresses, **spec):
    return manifest("v1", "Service",
                    spec={"ports": [{"port": 80}], "externalIPs": addresses, **spec})


def endpoints(address, port=80, key="addresses", protocol="TCP"):
    return manifest("v1", "Endpoints", subsets=[
        {key: [{"ip": address}], "ports": [{"port": port, "protocol": protocol}]}])


def endpoint_slice(address, port=80):
    return manifest("discovery.k8s.io/v1", "EndpointSlice",
                    addressType="IPv6" if ":" in address else "IPv4",
                    endpoints=[{"addresses": [address]}], ports=[{"port": port}])


def csi_pod(driver):
    return container_pod(volumes=[{"name": "v", "csi": {"driver": driver}}])


def csi_driver(name, profile):
    return manifest("storage.k8s.io/v1", "CSIDriver", name, {"labels": {PROFILE: profile}}, spec={})


def role_binding(kind, name, **subject):
    return manifest(RBAC, "RoleBinding", roleRef={"kind": "ClusterRole", "name": "view"},
                    subjects=[{"kind": kind, "name": name, **subject}])


def restriction(name, **spec):
    return manifest("authorization.openshift.io/v1", "RoleBindingRestriction", name, spec=spec)


def grant(name, groups, resources, verbs, subject="system:authenticated", kind="Group"):
    """A cluster role and its binding."""
    return [manifest(RBAC, "ClusterRole", name,
                     rules=[{"apiGroups": groups, "resources": resources, "verbs": verbs}]),
            manifest(RBAC, "ClusterRoleBinding", name,
                     roleRef={"kind": "ClusterRole", "name": name},
                     subjects=[{"kind": kind, "name": subject}])]


def path_of(body, space="shop"):
    root = "apis" if "/" in body["apiVersion"] else "api"
    plural = body["kind"].lower().removesuffix("s") + "s"
    return f"/{root}/{body['apiVersion']}/namespaces/{space}/{plural}"


def attempt(cluster, body, space="shop", user=DEV):
    """Of a dry run: the object as it would be stored, or the refusal."""
    status, reply, _ = cluster.request("POST", f"{path_of(body, space)}?dryRun=All", body,
                                       headers=user)
    return reply if status == 201 else reply["message"]
