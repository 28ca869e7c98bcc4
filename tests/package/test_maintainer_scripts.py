"""The package's scripts, with Debian's real helpers, in a root of their own. systemctl only records its calls."""

import pytest
from debs import output, unpack
from support.daemon import environment
from support.units import tool

LINK = "etc/systemd/system/sockets.target.wants/rcsd.socket"
SYSTEMCTL = f"""
case $* in
*is-enabled*) [ -L "$ROOT/{LINK}" ] && echo enabled ;;
*is-active*) exit 3 ;;
*) echo "$*" >>"$ROOT/calls" ;;
esac
"""


class Machine:
    """The package's files, on a machine where systemd seems to be running."""

    def __init__(self, deb, root):
        self.root = root
        unpack(deb, root)
        output("dpkg-deb", "--control", deb, root / "control")
        for folder in ("run/systemd/system", "run/rcs", "etc/default", "var/cache/rcsd"):
            (root / folder).mkdir(parents=True)
        self.add_program("stubs/systemctl", SYSTEMCTL)
        self.add_program("stubs/systemd-sysusers", 'echo "sysusers $*" >>"$ROOT/calls"')
        for helper in ("deb-systemd-helper", "deb-systemd-invoke"):
            self.add_program(f"stubs/{helper}", f'DPKG_ROOT=$ROOT exec {tool(helper)} "$@"')

    def add_program(self, name, text):
        path = self.root / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)

    def run(self, *steps):
        """Runs scripts as dpkg would, with their paths moved into the root, and returns the calls less their flags."""
        calls = self.root / "calls"
        calls.write_text("")
        variables = environment(
            ROOT=self.root, PATH=f"{self.root}/stubs:/usr/bin:/bin", DPKG_MAINTSCRIPT_PACKAGE="rcsd"
        )
        for name, *arguments in map(str.split, steps):
            script = (self.root / "control" / name).read_text()
            script = script.replace(" /run/", ' "$ROOT"/run/').replace("${DPKG_ROOT:-}/", "$ROOT/")
            output("sh", "-c", script, name, *arguments, env=variables)
        return calls.read_text().replace("--quiet ", "").replace("--system ", "").splitlines()

    def install(self):
        return self.run("postinst configure")

    def upgrade(self):
        return self.run("prerm upgrade 1.1", "postrm upgrade 1.1", "postinst configure 1.0")

    def remove(self):
        return self.run("prerm remove", "postrm remove")

    def links(self):
        return [str(path.relative_to(self.root)) for path in (self.root / "etc").rglob("*") if path.is_symlink()]


@pytest.fixture
def machine(deb, tmp_path):
    return Machine(deb, tmp_path)


def test_installing_makes_the_user_and_enables_and_starts_only_the_socket(machine):
    assert machine.install() == ["sysusers rcsd.conf", "daemon-reload", "start rcsd.socket"]
    assert machine.links() == [LINK]
    assert "ldconfig" in (machine.root / "control/triggers").read_text()


def test_an_upgrade_restarts_the_service_and_stops_nothing(machine):
    machine.install()
    assert machine.upgrade() == ["sysusers rcsd.conf", "daemon-reload", "start rcsd.socket", "try-restart rcsd.service"]


def test_an_upgrade_leaves_a_disabled_socket_alone(machine):
    machine.install()
    (machine.root / LINK).unlink()
    assert "start rcsd.socket" not in machine.upgrade()
    assert machine.links() == []


def test_policy_can_forbid_starting_and_stopping(machine):
    machine.add_program("usr/sbin/policy-rc.d", "exit 101")
    assert {*machine.install(), *machine.upgrade(), *machine.remove()} == {"sysusers rcsd.conf", "daemon-reload"}


def test_without_a_running_systemd_the_socket_is_only_enabled(machine):
    (machine.root / "run/systemd/system").rmdir()
    assert {*machine.install(), *machine.upgrade(), *machine.remove()} == {"sysusers rcsd.conf"}
    assert machine.links() == [LINK]


def test_removing_stops_both_units_and_purging_leaves_no_settings(machine):
    machine.install()
    options = machine.root / "etc/default/rcsd"
    options.touch()
    assert machine.remove() == ["stop rcsd.socket rcsd.service", "daemon-reload"]
    assert options.exists()
    assert machine.run("postrm purge") == []
    assert [path for top in ("etc", "run", "var") for path in (machine.root / top).rglob("rcs*")] == []
