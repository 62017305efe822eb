"""A data folder that was copied, and not backed up, is taken as restored all the same."""

import signal
import subprocess

import pytest

from lib.changes import one_slot
from lib.cluster import stopped
from lib.copies import check_going_back, store_id

pytestmark = pytest.mark.sqlite

WAYS_BACK = {
    "moved into place": "rm -r data && mv copy data",
    "copied over the same files": "cp -a copy/. data",
    "the store alone": "rm -f data/tako.db-* && cp copy/tako.db* data",
}


def shell(host, command):
    subprocess.run(command, shell=True, cwd=host.folder, check=True)


@pytest.mark.parametrize("way", WAYS_BACK)
@pytest.mark.parametrize("later", ["stop", "restart and kill"])
def test_an_old_copy_sends_nothing_again(new_host, target, way, later):
    host = new_host(one_slot(target))

    def copy():
        with stopped(host):
            shell(host, "cp -a data copy")

    def put_back():
        if later == "stop":
            host.stop()
        else:
            host.restart(kill=True).kill()
        shell(host, WAYS_BACK[way])
        host.start()

    check_going_back(host, target, copy, put_back)
    assert host.log.count("copied or moved") == 1


def test_a_folder_is_no_copy_for_being_renamed_or_given_other_modes(new_host):
    host = new_host()
    before = store_id(host)
    for ending in (signal.SIGTERM, signal.SIGKILL):
        host.signal(ending)
        host.wait()
        host.data = host.data.rename(host.folder / ending.name)
        shell(host, f"chmod -R g+r {ending.name} && touch {ending.name}/*")
        assert store_id(host.start()) == before


def test_a_crash_before_the_new_mark_has_its_name_is_no_copy(new_host):
    host = new_host()
    before = store_id(host)
    host.kill()
    shell(host, "mv data/tako.mark data/tako.mark.next && touch data/tako.mark")
    assert store_id(host.start()) == before == store_id(host.restart(kill=True))
