"""Past each limit, a refusal that names it. tests/bench/limits.py measures the cost."""
import os

import pytest

import large_inputs
from harness import apiserver, script


@pytest.mark.parametrize("name", large_inputs.REFUSED)
def test_a_config_past_a_limit_is_refused(davit, name):
    make, refusal = large_inputs.REFUSED[name]
    result = davit("flags", "-c", davit.write(make()))
    assert (result.returncode, result.stdout) == (1, "") and refusal in result.stderr


def test_a_list_at_the_limit_is_passed_whole(davit):
    assert len(davit.plan(large_inputs.CONFIGS["list items"](4096))["cors-allowed-origins"]) == 4096


def test_unknown_flags_do_not_each_cost_a_run_of_the_binary(davit):
    wrapper = script(davit.folder / "wrapper", f'echo >>runs; exec {apiserver("1.34")} "$@"')
    plan = davit.plan(large_inputs.CONFIGS["unknown flags"](400), words=["--apiserver", wrapper])
    assert plan.fates() == ["invalid"] * 400
    assert (davit.folder / "runs").read_text().count("\n") < 40


def test_a_syntax_error_does_not_give_each_manifest_a_limit_of_its_own(cluster, davit):
    heavy = large_inputs.aliases(5, "a")
    path = davit.write("---\n".join(["a: [\n", *[heavy] * 30]))
    log = cluster.command("check", words=["--manifests", path]).stderr
    assert "not valid YAML" in log and log.count("limit of a million values") == 1


def test_too_many_manifests_are_refused(cluster, davit):
    result = cluster.command("check", words=["--manifests", davit.write("[" + "a," * 100001 + "]")])
    assert result.returncode == 1 and "limit of 100,000 objects" in result.stderr


def test_links_in_a_loop_and_a_pipe_do_not_hold_up_a_folder_of_manifests(cluster, davit):
    folder = davit.write("kind: ConfigMap", "folder/bad.yaml").parent
    for number in range(10):
        (folder / f"link-{number}").symlink_to(".")
    os.mkfifo(folder / "pipe.yaml")
    log = cluster.command("check", words=["--manifests", folder]).stderr
    assert log.count("has no apiVersion; add") == 1 and "pipe.yaml: a pipe is not read" in log


def test_small_files_that_expand_share_a_limit(cluster, davit):
    for number in range(90):
        path = davit.write(large_inputs.aliases(5, "a"), f"folder/{number}.yaml")
    result = cluster.command("check", words=["--manifests", path.parent])
    assert result.returncode == 1 and "ten million values" in result.stderr


def test_a_placeholder_is_not_taken_for_a_tag_line(davit):
    assert davit.plan(large_inputs.config({"dnsConfig": ["app:%TAG%"] * 1001})).status == 0
