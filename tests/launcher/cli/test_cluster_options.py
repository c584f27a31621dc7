"""What the table of options says of each option that a test cluster takes."""
import shlex

from cluster_commands import succeed, up


def test_up_refuses_a_running_cluster_that_an_option_would_have_changed(davit):
    up(davit, "--without", "a,b")
    for words, part in [(["--without", "a"], "--without"),
                        (["--without", "a,b", "--skip-hook", "openshift.io-bootstrap"],
                         "--skip-hook")]:
        result = davit("up", *words)
        assert result.returncode == 1 and f"differs in: {part};" in result.stderr
    for words, env in [(["--without", "a", "--without", "b", "--timeout", "3m"], {}),
                       ([], {"DAVIT_WITHOUT": "a,b", "DAVIT_OPENSHIFT": "false"})]:
        result = davit("up", *words, env=env)
        assert result.returncode == 0 and "differs" not in result.stderr
    succeed(davit, "down")


def test_a_folder_for_envtest_keeps_the_options_from_words_and_variables(davit):
    (davit.folder / "crds").mkdir()
    succeed(davit, "envtest", "assets", "--manifests", "crds", "--without", "a,b", "--timeout",
            "3m", env={"DAVIT_STRICT": "true", "DAVIT_OPENSHIFT": "false"})
    words = set(shlex.split((davit.folder / "assets/kube-apiserver").read_text()))
    assert {f"--manifests={davit.folder}/crds", "--without=a", "--without=b", "--timeout=3m",
            "--strict"} < words and "--openshift" not in words
