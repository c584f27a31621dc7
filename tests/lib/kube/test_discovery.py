"""Both forms of discovery and the pager, through `davit get` and the artifacts of `davit exec`."""
import pytest
import yaml

from harness import DAVIT, apiserver, crd, script

DEAD = {"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService",
        "metadata": {"name": "v1.dead.example.com"},
        "spec": {"group": "dead.example.com", "version": "v1", "groupPriorityMinimum": 100,
                 "versionPriority": 10, "insecureSkipTLSVerify": True,
                 "service": {"namespace": "default", "name": "absent"}}}


@pytest.mark.parametrize("version", ["1.25", "1.34"])
def test_each_resource_is_read_once_and_whole_although_a_group_is_down(davit, version):
    widgets = crd("widgets.example.com", "Widget")
    versions = widgets["spec"]["versions"]
    versions.insert(0, {**versions[0], "name": "v1beta1", "storage": False})
    names = [f"w{number:03}" for number in range(501)]
    manifests = davit.write(yaml.safe_dump_all([widgets, DEAD, *(
        {"apiVersion": "example.com/v1", "kind": "Widget",
         "metadata": {"name": name, "namespace": "default"}} for name in names)]))
    tests = script(davit.folder / "tests", f"{DAVIT} get ghosts")
    result = davit("exec", "--apiserver", apiserver(version), "--manifests", manifests,
                   "--artifacts", "out", "--", tests)
    assert result.returncode == 1
    assert "unless it is in dead.example.com/v1, which did not answer" in result.stderr
    text = (davit.folder / "out/objects.yaml").read_text()
    assert [line.split()[1] for line in text.splitlines() if line.startswith("# /")] == [
        "/apis/dead.example.com/v1:"]
    assert [(one["apiVersion"], one["metadata"]["name"])
            for one in yaml.load_all(text, yaml.CSafeLoader) if one["kind"] == "Widget"] == [
        ("example.com/v1", name) for name in names]
