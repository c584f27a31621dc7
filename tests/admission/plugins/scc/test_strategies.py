"""Each strategy of an SCC, by table. `davit admit` runs the same code as the webhook."""
import pytest

from sccs import GROUPS, LEVEL, UIDS, admit, pod, scc

POD, OWN = "spec.securityContext.", "spec.containers[0].securityContext."
SECCOMP = "seccomp.security.alpha.kubernetes.io/pod"
OWN_SECCOMP = "container.seccomp.security.alpha.kubernetes.io/c"
NAMESPACE = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "n", "annotations": {
    UIDS: "5000/100", GROUPS: "7000/10,9000-9009", LEVEL: "s0:c5,c2"}}}
MUST = {"type": "MustRunAs"}
IN_RANGE = {"runAsUser": {"type": "MustRunAsRange"}}
NON_ROOT = {"runAsUser": {"type": "MustRunAsNonRoot"}}
OWN_RANGES = {**MUST, "ranges": [{"min": 0, "max": 5}, {"min": 20, "max": 20}]}
DEFAULT = {"type": "RuntimeDefault"}
LOCAL = {"type": "Localhost", "localhostProfile": "a.json"}


def of_pod(**context):
    return pod(securityContext=context)


def own(**context):
    return pod(context=context)


def volume(**source):
    return pod(volumes=[{"name": "v", **source}], automountServiceAccountToken=False)


def sysctl(name):
    return of_pod(sysctls=[{"name": name, "value": "1"}])


def ported(spec=None, **port):
    return pod(containers=[{"name": "c", "ports": [{"containerPort": 80, **port}]}], **spec or {})


# The SCC's fields, the pod, and either what is set or the field at fault and its error.
CASES = [
    ({}, pod(), {}),
    ({}, own(runAsUser=0), {}),
    ({}, of_pod(runAsUser=1), {OWN + "runAsNonRoot": True}),
    (IN_RANGE, pod(), {OWN + "runAsUser": 5000, OWN + "runAsNonRoot": True}),
    (IN_RANGE, own(runAsUser=5099, runAsNonRoot=False), {}),
    (IN_RANGE, own(runAsUser=5100), (OWN + "runAsUser", "must be in the ranges: [5000, 5099]")),
    (IN_RANGE, of_pod(runAsUser=4999), (POD + "runAsUser", "Invalid value: 4999")),
    (IN_RANGE, pod(context={"runAsUser": 5001}, securityContext={"runAsUser": 0}),
     {OWN + "runAsNonRoot": True}),
    ({"runAsUser": {"type": "MustRunAsRange", "uidRangeMin": 0, "uidRangeMax": 9}}, pod(),
     {OWN + "runAsUser": 0}),
    ({"runAsUser": {**MUST, "uid": 7}}, pod(), {OWN + "runAsUser": 7, OWN + "runAsNonRoot": True}),
    ({"runAsUser": {**MUST, "uid": 7}}, own(runAsUser=8), (OWN + "runAsUser", "must be: 7")),
    (NON_ROOT, pod(), {OWN + "runAsNonRoot": True}),
    (NON_ROOT, own(runAsUser=0), (OWN + "runAsUser", "root UID is forbidden")),
    (NON_ROOT, of_pod(runAsNonRoot=False, runAsUser=1), (POD + "runAsNonRoot", "must be true")),
    (IN_RANGE, pod(initContainers=[{"name": "i", "securityContext": {"runAsUser": 0}}]),
     ("spec.initContainers[0].securityContext.runAsUser", "Invalid value: 0")),

    ({"fsGroup": MUST}, pod(), {POD + "fsGroup": 7000}),
    ({"fsGroup": MUST}, of_pod(fsGroup=7001), (POD + "fsGroup", "7001 is not an allowed group")),
    ({"fsGroup": OWN_RANGES}, pod(), {POD + "fsGroup": 0}),
    ({"fsGroup": OWN_RANGES}, of_pod(fsGroup=20), {}),
    ({"supplementalGroups": MUST}, pod(), {POD + "supplementalGroups": [7000]}),
    ({"supplementalGroups": MUST}, of_pod(supplementalGroups=[7009, 9009]), {}),
    ({"supplementalGroups": OWN_RANGES}, of_pod(supplementalGroups=[5, 6]),
     (POD + "supplementalGroups", "6 is not an allowed group")),

    ({"seLinuxContext": MUST}, pod(), {POD + "seLinuxOptions": {"level": "s0:c5,c2"}}),
    ({"seLinuxContext": MUST}, of_pod(seLinuxOptions={"level": "s0:c2,c5"}), {}),
    ({"seLinuxContext": MUST}, own(seLinuxOptions={"level": "s1:c5,c2"}),
     (OWN + "seLinuxOptions.level", "must be s0:c5,c2")),
    ({"seLinuxContext": MUST}, of_pod(seLinuxOptions={"level": "s0:c5,c2", "type": "spc_t"}),
     (POD + "seLinuxOptions.type", '"spc_t": must be ')),
    ({"seLinuxContext": {**MUST, "seLinuxOptions": {"type": "a_t", "level": "s0"}}}, pod(),
     {POD + "seLinuxOptions": {"type": "a_t", "level": "s0"}}),

    ({}, of_pod(seccompProfile=DEFAULT), (POD + "seccompProfile", "seccomp may not be set")),
    ({"seccompProfiles": ["*"]}, pod(), {}),
    ({"seccompProfiles": ["*", "localhost/a.json"]}, pod(),
     {POD + "seccompProfile": LOCAL, f"metadata.annotations[{SECCOMP}]": "localhost/a.json"}),
    ({"seccompProfiles": ["docker/default"]}, pod(annotations={SECCOMP: "runtime/default"}),
     {POD + "seccompProfile": DEFAULT}),
    ({"seccompProfiles": ["runtime/default"]}, own(seccompProfile={"type": "Unconfined"}),
     (OWN + "seccompProfile", "unconfined is not an allowed seccomp profile")),
    ({"seccompProfiles": ["runtime/default"]}, pod(annotations={OWN_SECCOMP: "unconfined"}),
     (f"metadata.annotations[{OWN_SECCOMP}]", "Valid values are [runtime/default]")),
    ({"seccompProfiles": ["*"]}, pod(annotations={OWN_SECCOMP: "localhost/a.json"}),
     {OWN + "seccompProfile": LOCAL}),

    ({}, own(privileged=True), (OWN + "privileged", "Privileged containers are not allowed")),
    ({"allowPrivilegedContainer": True, "defaultAllowPrivilegeEscalation": False},
     own(privileged=True), {}),
    ({"defaultAllowPrivilegeEscalation": False}, pod(), {OWN + "allowPrivilegeEscalation": False}),
    ({"allowPrivilegeEscalation": False}, pod(), {OWN + "allowPrivilegeEscalation": False}),
    ({"allowPrivilegeEscalation": False}, own(allowPrivilegeEscalation=True),
     (OWN + "allowPrivilegeEscalation", "is not allowed")),
    ({"readOnlyRootFilesystem": True}, pod(), {OWN + "readOnlyRootFilesystem": True}),
    ({"readOnlyRootFilesystem": True}, own(readOnlyRootFilesystem=False),
     (OWN + "readOnlyRootFilesystem", "must be set to true")),

    ({"defaultAddCapabilities": ["B", "A"], "requiredDropCapabilities": ["C"]}, pod(),
     {OWN + "capabilities": {"add": ["A", "B"], "drop": ["C"]}}),
    ({"defaultAddCapabilities": ["A"]}, own(capabilities={"drop": ["Z", "A"]}), {}),
    ({"allowedCapabilities": ["A"]}, own(capabilities={"add": ["A", "a"]}),
     (OWN + "capabilities.add[1]", '"a": capability may not be added')),
    ({"allowedCapabilities": ["ALL"]}, own(capabilities={"add": ["A"]}),
     (OWN + "capabilities.add[0]", "may not be added")),
    ({"allowedCapabilities": ["*"]}, own(capabilities={"add": ["SYS_ADMIN"]}), {}),

    *[({}, pod(**{f"host{name}": True}), (f"spec.host{name}", "is not allowed to be used"))
      for name in ("Network", "PID", "IPC")],
    *[({f"allowHost{name}": True}, pod(**{f"host{name}": True}), {})
      for name in ("Network", "PID", "IPC")],
    ({}, ported(hostPort=80), ("spec.containers[0].ports[0].hostPort", "Host ports")),
    ({"allowHostNetwork": True}, ported({"hostNetwork": True}),
     ("spec.containers[0].ports[0].hostPort", "Invalid value: 80")),
    ({"allowHostPorts": True}, ported(hostPort=80), {}),
    ({"userNamespaceLevel": "RequirePodLevel"}, pod(), ("spec.hostUsers", "must be set to false")),
    ({"userNamespaceLevel": "RequirePodLevel"}, pod(hostUsers=False), {}),

    ({}, sysctl("net.ipv4.tcp_syncookies"), {}),
    ({}, sysctl("kernel.msgmax"), (POD + "sysctls[0]", 'unsafe sysctl "kernel.msgmax"')),
    ({"allowedUnsafeSysctls": ["kernel.msg*"]}, sysctl("kernel.msgmax"), {}),
    ({"forbiddenSysctls": ["net.*"]}, sysctl("net.ipv4.tcp_syncookies"),
     (POD + "sysctls[0]", 'Forbidden: sysctl "net')),

    ({}, volume(nfs={}), {}),
    ({"volumes": ["*"]}, volume(hostPath={}), ("spec.volumes[0]", "hostPath volumes are not")),
    ({"volumes": [], "allowHostDirVolumePlugin": True}, volume(hostPath={}), {}),
    ({"volumes": []}, volume(), ("spec.volumes[0]", "emptyDir volumes are not")),
    ({"volumes": ["cephFS"]}, volume(cephfs={}), {}),
    ({"volumes": []}, volume(future={}), ("spec.volumes[0]", "emptyDir volumes are not")),
    ({"volumes": ["secret"]}, pod(), {}),
    ({"volumes": ["secret"]},
     volume(projected={"sources": [{"serviceAccountToken": {"path": "token", "audience": "a"}}]}),
     ("spec.volumes[0]", "projected volumes are not")),
    ({"allowedFlexVolumes": [{"driver": "a"}]}, volume(flexVolume={"driver": "a"}), {}),
    ({"allowedFlexVolumes": [{"driver": "a"}]}, volume(flexVolume={"driver": "b"}),
     ("spec.volumes[0].flexVolume.driver", "Flexvolume driver is not allowed")),
]


@pytest.mark.smoke
def test_each_strategy_sets_its_defaults_and_refuses_what_it_forbids(davit):
    objects = [NAMESPACE]
    for number, (fields, given, _) in enumerate(CASES):
        annotations = {"openshift.io/required-scc": f"s{number}",
                       **given["metadata"]["annotations"]}
        objects += [scc(f"s{number}", groups=["system:authenticated"], **fields),
                    {**given, "metadata": {"name": "p", "annotations": annotations}}]
    report = admit(davit, *objects, words=["-n", "n"])
    assert report["problems"] == [] and len(report["workloads"]) == len(CASES)
    for case, result in zip(CASES, report["workloads"]):
        if isinstance(case[2], dict):
            sets = {each["field"]: each["value"] for each in result["sets"]
                    if "openshift.io/" not in each["field"]}
            assert result["admitted"] and sets == case[2], case
        else:
            (error,) = [error for error in result["errors"] if error["scc"]]
            assert not result["admitted"] and error["field"] == case[2][0], case
            assert case[2][1] in error["error"] and error["error"] in result["message"], case


@pytest.mark.parametrize("first, second", [
    ({"priority": 1, "allowPrivilegedContainer": True}, {}),
    ({"allowHostPorts": True, "allowHostNetwork": True}, {"allowPrivilegedContainer": True}),
    ({"allowHostNetwork": True, "allowHostDirVolumePlugin": True}, {"allowHostPorts": True}),
    ({"volumes": ["nfs", "secret"]}, {"allowHostDirVolumePlugin": True}),
    ({"volumes": ["secret"]}, {"volumes": ["nfs", "secret"], **IN_RANGE}),
    ({**IN_RANGE, "allowedCapabilities": ["*"]}, NON_ROOT),
    ({"requiredDropCapabilities": ["all"]}, {"requiredDropCapabilities": ["A", "B"]}),
    ({"allowedCapabilities": ["A", "B"]}, {"defaultAddCapabilities": ["A"]}),
])
def test_the_order_is_by_priority_then_by_restriction_and_only_then_by_name(davit, first, second):
    def lifted(name, fields):
        return scc(name, groups=["system:authenticated"],
                   **{**fields, "priority": 20 + fields.get("priority", 0)})

    report = admit(davit, lifted("c", first), lifted("b", first), lifted("a", second), pod())
    assert report["workloads"][0]["scc"] == "b"


@pytest.mark.parametrize("fields, words", [
    ({"priority": -1}, "priority cannot be negative"),
    ({"priority": "1"}, "priority: must be of type integer"),
    ({"runAsUser": {}}, "runAsUser.type: Invalid value"),
    ({"runAsUser": MUST}, "MustRunAs requires a UID"),
    ({"runAsUser": {**MUST, "uid": -1}}, "uid cannot be negative"),
    ({"runAsUser": {"type": "MustRunAsRange", "uidRangeMin": 1}}, "both uidRangeMin and"),
    ({"seLinuxContext": {"type": "MustRunAsRange"}}, "seLinuxContext.type"),
    ({"fsGroup": {"type": "Any"}}, "fsGroup.type: Unsupported value"),
    ({"fsGroup": {"ranges": [{"min": 2, "max": 1}]}}, "min cannot be greater than max"),
    ({"fsGroup": {"ranges": [{"min": "2"}]}}, "fsGroup.ranges[0].min: must be of type integer"),
    ({"allowedCapabilities": ["A"], "requiredDropCapabilities": ["A"]}, "is listed in allowedCap"),
    ({"allowedCapabilities": ["*"], "requiredDropCapabilities": ["A"]}, "by a wildcard"),
    ({"defaultAllowPrivilegeEscalation": True, "allowPrivilegeEscalation": False}, "Cannot set"),
    ({"volumes": ["none", "secret"]}, "no other values are allowed"),
    ({"volumes": ["nfs"], "allowedFlexVolumes": [{"driver": "a"}]}, "no flex volumes"),
    ({"allowedFlexVolumes": [{}]}, "must specify a driver"),
    ({"userNamespaceLevel": "Pod"}, "userNamespaceLevel"),
    *[({"forbiddenSysctls": [name]}, "forbiddenSysctls[0]: Invalid")
      for name in ("", "a.", "a*b", "*.a", "-a", "a-.b", "A", "a" * 254)],
    ({"forbiddenSysctls": ["*", "a"]}, "must not specify other"),
    ({"forbiddenSysctls": ["a.*"], "allowedUnsafeSysctls": ["a.b"]}, "overlaps with a.*"),
    ({"forbiddenSysctls": ["a.b*"], "allowedUnsafeSysctls": ["a.*"]}, "forbiddenSysctls[0]"),
])
def test_an_invalid_scc_is_named_and_admits_nothing(davit, fields, words):
    bad = scc("bad", groups=["system:authenticated"], allowPrivilegedContainer=True, **fields)
    report = admit(davit, bad, pod(), own(privileged=True))
    (problem,) = report["problems"]
    assert "SecurityContextConstraints bad: " in problem and words in problem
    plain, privileged = report["workloads"]
    assert plain["scc"] == "restricted-v2" and not privileged["admitted"]
    assert "provider bad: the SCC is invalid" in privileged["message"]


@pytest.mark.parametrize("key, value", [
    *[(UIDS, text) for text in ("", "x", "1000", "0/0", "9-5", "4294967295/2", "-1/5", "1/5x")],
    (GROUPS, "1/5,x"), (LEVEL, "")])
def test_a_malformed_range_stops_only_the_pods_that_need_it(davit, key, value):
    namespace = {**NAMESPACE, "metadata": {"name": "n", "annotations": {key: value}}}
    plain, privileged = admit(davit, namespace, pod(), own(privileged=True),
                              words=["-n", "n", "--scc", "privileged"])["workloads"]
    assert not plain["admitted"] and f"annotation {key} of namespace n is malf" in plain["message"]
    assert privileged["scc"] == "privileged"
