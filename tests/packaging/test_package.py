"""The .deb, the RPM and the tarball, and what is generated for them."""
import re
import subprocess
import tarfile

import pytest

from harness import DAVIT, ROOT, script

FILES = {"usr/bin/davit", "usr/lib/systemd/system/davit.service", "usr/share/man/man1/davit.1.gz",
         "usr/lib/sysusers.d/davit.conf", "usr/share/bash-completion/completions/davit",
         "usr/share/zsh/vendor-completions/_davit", "usr/share/doc/davit/docs/commands.md",
         "usr/share/davit/alerts.yaml"}
GENERATED = DAVIT.parent / "packaging"
OPTION = r"^{indent}(?:(-\w), )?(--[a-z-]+)"


def output(*words, **options):
    return subprocess.run(list(map(str, words)), check=True, stdout=subprocess.PIPE, text=True,
                          **options).stdout


def has_word(text, word):
    """So that --all is not found in --all-namespaces."""
    return re.search(rf"(?<![\w-]){re.escape(word)}(?![\w-])", text)


@pytest.fixture(scope="module")
def packages(module_davit):
    output("cpack", "--config", DAVIT.parent / "CPackConfig.cmake", "-B", module_davit.folder)
    return {path.suffix: path for path in module_davit.folder.glob("davit[-_]*")}


def test_the_packages_hold_everything_and_the_binary_stands_alone(davit, packages):
    deb, tarball = packages[".deb"], packages[".gz"]
    with tarfile.open(tarball) as archive:
        assert {name.partition("/")[2] for name in archive.getnames()} >= FILES
    root = davit.folder / "root"
    output("dpkg-deb", "--extract", deb, root)
    assert {str(path.relative_to(root)) for path in root.rglob("*")} >= FILES
    depends = output("dpkg-deb", "--field", deb, "Depends")
    assert all(name in depends for name in ("libcurl4", "libjansson4", "libssl3", "libyaml-0-2"))
    assert "haproxy" not in depends and "haproxy" in output("dpkg-deb", "--field", deb, "Suggests")
    assert output(root / "usr/bin/davit", "exec", "--", "kubectl", "get", "namespace", "default",
                  "-o", "name", env=davit.env, cwd="/") == "namespace/default\n"


def query(davit, rpm, *words):
    return output("rpm", "--dbpath", davit.folder / "rpmdb", "--query", "--package", rpm, *words)


def test_the_rpm_has_the_debs_files_and_owns_no_folder_of_the_systems(davit, packages):
    listed = query(davit, packages[".rpm"], "--qf", "[%{FILEMODES:perms} %{FILEUSERNAME} "
                                                    "%{FILENAMES}\n]")
    rows = [line.split() for line in listed.splitlines()]
    in_deb = [line.replace("vendor-completions", "site-functions").split()
              for line in output("dpkg-deb", "--contents", packages[".deb"]).splitlines()]
    assert {(mode, path) for mode, _, path in rows if mode[0] == "-"} == {
        (row[0], row[-1][1:]) for row in in_deb if row[0][0] == "-" and "lintian" not in row[-1]}
    assert all(owner == "root" and "davit" in path for _, owner, path in rows)
    needs = query(davit, packages[".rpm"], "--requires")
    assert "libcurl.so.4" in needs and "systemd" in needs and "haproxy" not in needs
    assert "haproxy" in query(davit, packages[".rpm"], "--suggests")


USER, CHECK = "sysusers davit.conf", "start davit-upgrade-check.service"


@pytest.mark.parametrize("tag, count, failing, status, calls", [
    ("POSTIN", 1, "none", 0, [USER]),
    ("POSTIN", 2, "none", 0, [USER, CHECK, "restart davit.service"]),
    ("POSTIN", 2, "start", 1, [USER, CHECK]),
    ("POSTIN", 2, "is-active", 0, [USER, "restart davit.service"]),
    ("POSTIN", 2, "is-*", 0, [USER]),
    ("PREUN", 1, "none", 0, []),
    ("PREUN", 0, "none", 0, ["disable davit.service", "stop davit.service"])])
def test_the_rpms_scripts_never_stop_a_davit_for_one_that_would_not_start(
        davit, packages, tag, count, failing, status, calls):
    """Stand-ins play systemd, over a /run of the test's own."""
    log = davit.write("", "calls")
    script(davit.folder / "systemd-sysusers", f'echo sysusers "$@" >>{log}')
    script(davit.folder / "systemctl", f"""case $1 in --*) shift ;; esac
        case $1 in
        cat) cat {ROOT}/packaging/davit.service ;;
        start) grep -q '^ExecStart=/usr/bin/davit check ' /run/systemd/system/$2 &&
            grep -q '^StandardOutput=file:/run/' /run/systemd/system/$2 && echo "$@" >>{log} ;;
        restart | stop | disable | enable) echo "$@" >>{log} ;;
        esac
        case $1 in {failing}) exit 1 ;; esac""")
    scriptlet = davit.write(query(davit, packages[".rpm"], "--qf", f"%{{{tag}}}"))
    result = subprocess.run(
        ["unshare", "--map-root-user", "--mount", "sh", "-ec",
         f"mount -t tmpfs run /run; mkdir -p /run/systemd/system; sh {scriptlet} {count}"],
        env={"PATH": f"{davit.folder}:{davit.env['PATH']}"}, capture_output=True, text=True)
    assert (result.returncode, log.read_text().splitlines()) == (status, calls), result.stderr


def test_the_man_page_and_the_manual_have_every_command_and_option(davit):
    result = subprocess.run(["man", "--warnings", "-l", GENERATED / "davit.1.gz"],
                            capture_output=True, text=True,
                            env={**davit.env, "MANWIDTH": "200"})
    assert result.returncode == 0 and result.stderr == ""
    manual = "".join(path.read_text() for path in ROOT.glob("docs/*.md"))
    commands = re.findall(r"^  ([a-z-]+)  ", davit("--help").stdout, re.M)
    assert {"run", "get"} < set(commands)
    sections = dict(re.findall(r"^   davit (\S+)(.*?)(?=^ {0,3}\S)", result.stdout, re.M | re.S))
    assert list(sections) == commands
    for command in commands:
        assert has_word(manual, f"davit {command}")
        options = re.findall(OPTION.format(indent=r"  (?: {4}(?=--))?"),
                             davit(command, "--help").stdout.partition("\n\n")[0], re.M)
        assert options.pop() == ("-h", "--help"), command
        assert options or command == "envtest-etcd"
        after_examples = sections[command].partition("Examples:")[2]
        assert re.findall(OPTION.format(indent=" {7}"), after_examples, re.M) == options
        for letter, name in options:
            # The manual may give the letter alone, as in `-o json` or `davit logs [-f]`.
            has_letter = letter and re.search(rf"(`|`davit {command} [^`]*\[){letter}\b", manual)
            assert has_word(manual, name) or has_letter, (command, name)


def test_the_table_of_fields_is_the_codes_own(davit):
    output(GENERATED / "describe", "fields", davit.folder / "fields.md")
    assert (davit.folder / "fields.md").read_text() == (ROOT / "docs/fields.md").read_text()


def test_every_link_in_the_manual_leads_somewhere():
    def anchors(page):
        return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
                for title in re.findall(r"^#+ (.*)", page.read_text(), re.M)}

    links = [(page, *link) for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
             for link in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text())]
    assert len(links) > 50
    for page, path, anchor in links:
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), (page, path, anchor)


@pytest.mark.parametrize("line, words", [
    ("davit ex", ["explain", "exec"]), ("davit run --wat", ["--watch-config"]),
    ("davit get pods -o ", ["table", "wide", "name", "json", "yaml"]),
    ("davit run --restart n", ["never"]), ("davit run -c ", []),
])
def test_bash_completes(line, words):
    assert output("bash", "-c", 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _davit; '
                  'echo "${COMPREPLY[@]}"', GENERATED / "davit.bash",
                  *line.split(" ")).split() == words


def test_zsh_is_offered_the_commands_options():
    offered = output("zsh", "-fc", '_arguments() { print -rl -- "$@" }; words=(davit get -); '
                     'CURRENT=3; source "$0"', GENERATED / "davit.zsh").splitlines()
    assert "*-o[the form of the output]:value:(table wide name json yaml)" in offered
    assert any("$KUBECONFIG" in line for line in offered)
