"""The kinds, roles and accounts that a test cluster gets with --openshift."""
import json

from cluster_commands import as_list, executing, plain
from harness import crd, wait_for
from sccs import pod


def custom(group, kind, name, **fields):
    return {"apiVersion": f"{group}/v1", "kind": kind, "metadata": {"name": name}, **fields}


def deployment_config(name, spec):
    triggers = [{"type": "ImageChange", "imageChangeParams": {"containerNames": ["c"]}}]
    spec["containers"][0]["image"] = " "
    return custom("apps.openshift.io", "DeploymentConfig", name,
                  spec={"triggers": triggers, "template": {"spec": spec}})


def test_a_projects_users_find_what_they_would_on_openshift(davit):
    manifests = davit.write(as_list([custom("monitoring.coreos.com", "PodMonitor", "early")]))
    with executing(davit, "--strict", "--manifests", manifests) as run:
        def get(*words):
            return json.loads(run("get", "-o", "json", *words))

        version = get("clusterversion", "version")
        assert version["status"]["desired"]["version"] == "4.21.0"
        assert get("infrastructure", "cluster")["status"]["apiServerURL"] == run(
            "config", "view", "-o", "jsonpath={.clusters[0].cluster.server}")
        assert get("network", "cluster")["status"]["serviceNetwork"] == ["172.30.0.0/16"]
        assert get("priorityclass", "openshift-user-critical")["value"] == 10**9
        assert len(get("proxy,apiserver,dns,ingress.config.openshift.io", "cluster")["items"]) == 4
        run("get", "clusterrole", "cluster-monitoring-view")

        run("create", "-f", "-", input=as_list([plain("Namespace", "shop")]))
        wait_for(lambda: {"builder", "deployer"} <= {
            each["metadata"]["name"] for each in get("-n", "shop", "sa")["items"]}, "the accounts")
        for role in ("admin", "view"):
            run("-n", "shop", "create", "rolebinding", role, "--clusterrole", role, "--user", role)

        def rights(user):
            return run("-n", "shop", "auth", "can-i", "--list", "--as", user)

        wait_for(lambda: "imagestreams" in rights("view"), "the bindings")
        streams = next(line for line in rights("view").splitlines() if "imagestreams." in line)
        assert streams.endswith("[get list watch]") and "monitors" not in rights("admin")
        run("-n", "shop", "--as", "admin", "create", "rolebinding", "pull",
            "--clusterrole", "system:image-puller", "--user", "other")
        run("-n", "shop", "--as", "admin", "create", "-f", "-", input=as_list([
            custom("image.openshift.io", "ImageStream", "web"),
            custom("build.openshift.io", "BuildConfig", "web", spec={"any": "thing"}),
            custom("template.openshift.io", "Template", "web", objects=[]),
            deployment_config("fine", pod()["spec"]),
            deployment_config("root", pod(context={"runAsUser": 0})["spec"])]))
    assert ("only stored, and nothing acted on them: BuildConfig, DeploymentConfig, ImageStream, "
            "PodMonitor, Template\n") in run.log
    assert run.status == 1 and "DeploymentConfig root in namespace shop: refused" in run.log
    assert "the pods of 1 of its 2 workloads" in run.log


def test_what_the_user_brings_or_skips_is_not_installed(davit):
    own = crd("servicemonitors.monitoring.coreos.com", "ServiceMonitor")
    own["spec"]["versions"][0]["name"] = "v9"
    manifests = davit.write(as_list([
        own, crd("dnses.config.openshift.io", "DNS", "Cluster"),
        custom("config.openshift.io", "Ingress", "cluster", spec={"domain": "mine.example"}),
        {**custom("", "ServiceMonitor", "mine"), "apiVersion": "monitoring.coreos.com/v9"},
        custom("apiregistration.k8s.io", "APIService", "v1.image.openshift.io", spec={
            "group": "image.openshift.io", "version": "v1", "groupPriorityMinimum": 1,
            "versionPriority": 1, "service": {"namespace": "absent", "name": "absent"}})]))
    with executing(davit, "--controllers", "none", "--manifests", manifests,
                   "--skip-hook", "console.openshift.io-kinds") as run:
        names = run("get", "crd", "-o", "name")
        assert "podmonitors" in names and "buildconfigs" in names
        assert "console" not in names and "imagestreams" not in names
        assert run("get", "crd", own["metadata"]["name"], "-o",
                   "jsonpath={.status.storedVersions}") == '["v9"]'
        assert "mine.example" in run("get", "ingress.config.openshift.io", "cluster", "-o", "yaml")
        assert "baseDomain" in run("get", "dns", "cluster", "-o", "yaml")
        # As envtest replaces a CRD.
        run("replace", "-f", "-", input=json.dumps({
            **crd("podmonitors.monitoring.coreos.com", "PodMonitor"), "metadata": {
                "name": "podmonitors.monitoring.coreos.com"}}))
        run("create", "-f", "-",
            input=json.dumps(custom("monitoring.coreos.com", "PodMonitor", "mine")))
    assert run.status == 0 and "only stored" not in run.log
