"""The account that install.sh makes and removes, with the real shadow tools on a scratch /etc."""

import os
import shutil
import subprocess

import pytest

PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
SCRIPT = r"""
source "$0.sh"
read_arguments --root "$1" --uninstall --purge
choose_layout
account=drivetone
id() { grep -q "^$1:" "$root/etc/passwd"; }
getent() { grep -q "^$2:" "$root/etc/$1"; }
chown() { true; }
for tool in useradd usermod userdel groupdel; do eval "$tool() { command $tool --prefix \"\$root\" \"\$@\"; }"; done
eval "$2"
"""
JOIN = "make_folders; usermod -aG drivetone ana"

pytestmark = pytest.mark.skipif(os.geteuid() or not shutil.which("useradd", path=PATH), reason="needs root and useradd")


@pytest.fixture
def accounts_after(tmp_path, repository):
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/passwd").write_text("ana:x:1000:1000::/home/ana:/bin/sh\n")
    (tmp_path / "etc/group").write_text("ana:x:1000:\n")
    (tmp_path / "etc/login.defs").write_text("USERGROUPS_ENAB yes\n")

    def run(steps):
        command = ["bash", "-c", SCRIPT, repository / "systemd/install", tmp_path, steps]
        subprocess.run(command, check=True, env={"PATH": PATH})
        files = [(tmp_path / "etc" / name).read_text().split() for name in ("passwd", "group")]
        return [{line.split(":")[0]: line.split(":") for line in lines} for lines in files]

    return run


@pytest.mark.parametrize("install", ["make_folders", JOIN])
def test_a_purge_removes_the_user_and_the_group(accounts_after, install):
    users, groups = accounts_after(f"{install}; uninstall")
    assert set(users) == set(groups) == {"ana"}


def test_a_group_that_outlived_its_user_is_used_again(accounts_after):
    users, groups = accounts_after(f"{JOIN}; userdel drivetone; make_folders")
    assert users["drivetone"][3] == groups["drivetone"][2] and groups["drivetone"][3] == "ana"
