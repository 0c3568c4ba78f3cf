import json
import socket

import pytest

from tests.servers import Server

HEALTH = b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"
LAST = HEALTH.replace(b"\r\n\r\n", b"\r\nConnection: close\r\n\r\n")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("wire")) as running:
        yield running


@pytest.fixture
def connection(server):
    with socket.create_connection(("127.0.0.1", server.settings["port"]), timeout=30) as opened:
        yield opened


def until_closed(connection):
    return b"".join(iter(lambda: connection.recv(2**16), b""))


def test_a_small_reply_arrives_in_one_piece(connection):
    for _ in range(50):
        connection.sendall(HEALTH)
        assert json.loads(connection.recv(2**16).partition(b"\r\n\r\n")[2]) == {"status": "ok"}


def test_requests_sent_together_are_all_answered_before_the_connection_closes(connection):
    connection.sendall(HEALTH * 9 + LAST)
    assert until_closed(connection).count(b'{"status":"ok"}') == 10


def test_a_client_that_stops_sending_still_gets_its_reply(connection):
    connection.sendall(HEALTH)
    connection.shutdown(socket.SHUT_WR)
    assert until_closed(connection).endswith(b'{"status":"ok"}')


def test_a_client_that_waits_to_send_its_body_is_told_to_continue(connection):
    connection.sendall(
        b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\nExpect: 100-continue\r\n\r\n"
    )
    assert connection.recv(2**16).startswith(b"HTTP/1.1 100 ")
