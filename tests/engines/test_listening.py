"""Test the warning about an address that the engine cannot bind."""

import errno
import socket

import pytest

from entrypoint.engines.listening import explain
from entrypoint.engines.recognition import read_invocation
from entrypoint.preflight import make_plan, read_request
from support.cards import H100_PAIR
from support.models import model
from support.planning import described_here, machine_of


def test_a_port_that_is_taken_warns_until_it_is_free():
    """A user reported this case in PiDanShouRouZhouXD/Sakura_Launcher_GUI#71."""

    def codes(port):
        words = [str(model()), "--host", "127.0.0.1", "--port", str(port)]
        request = read_request(read_invocation(words), {})
        planned = make_plan(request, described_here(machine_of(H100_PAIR)))
        return [finding.code for finding in planned.findings]

    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = holder.getsockname()[1]
        assert "listen.unavailable" in codes(port)
    assert "listen.unavailable" not in codes(port)


@pytest.mark.parametrize(
    ("failure", "advice"), [(errno.EADDRNOTAVAIL, "--host 0.0.0.0"), (errno.EACCES, "--port 8080")]
)
def test_other_addresses_that_cannot_be_had_name_one_that_can(failure, advice):
    (finding,) = explain(failure, "192.0.2.1", 80)
    assert advice in str(finding.fix)
