"""Which tests stay together on one worker, and which start first, under `--dist loadgroup`."""
import pytest

# A long test that started last would run on alone. The short ones fill the time at the end.
FIRST = ("tests/launcher/supervisor/test_random_failures.py", "tests/test_tutorials.py",
         "tests/release/", "tests/hooks/guards/test_guard_replicas.py")
LAST = ("tests/flags/", "tests/admission/test_", "tests/launcher/cli/", "tests/packaging/",
        "tests/test_harness.py")


def group_of(item):
    """Tests that share a server boot it once. Heavy tests would only wait for each other."""
    if "module_davit" in item.fixturenames:
        return item.path.stem
    return "heavy" if "heavy" in item.fixturenames else None


def rank(item):
    return (group_of(item) != "heavy", not item.nodeid.startswith(FIRST),
            group_of(item) is None, item.nodeid.startswith(LAST))


def arrange(items):
    items.sort(key=rank)
    for item in items:
        if group := group_of(item):
            item.add_marker(pytest.mark.xdist_group(group))
