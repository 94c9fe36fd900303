"""Replies as proxies send them."""

import socket
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress

import pytest

from wakeloop import ApiError, Unreachable, _connection
from wakeloop._connection import Address
from wakeloop._http import Client

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\n[1]"


@contextmanager
def replying(*replies, tls=None):
    """A client of a server that gives each reply on a connection of its own."""

    def secured(plain):
        return tls.wrap_socket(plain, server_side=True) if tls else plain

    def serve():
        for reply in replies:
            with suppress(OSError), secured(listener.accept()[0]) as peer:
                peer.recv(65_536)
                peer.sendall(reply)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        scheme = "https" if tls else "http"
        client = Client(Address.checked(f"{scheme}://127.0.0.1:{listener.getsockname()[1]}/prefix", "token"))
        yield client
        client.close()


@pytest.mark.parametrize(
    "reply",
    [
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: Chunked\r\n\r\n1;a=b\r\n[\r\n2\r\n1]\r\n0\r\nA: b\r\n\r\n",
        b"HTTP/1.0 200 OK\r\n\r\n[1]",
        b"HTTP/1.1 103 Early Hints\r\n\r\n" + OK,
    ],
)
def test_each_framing_is_read_and_a_closed_connection_is_replaced(reply):
    with replying(reply, OK) as client:
        assert [client.request("GET", "/") for _ in range(2)] == [[1], [1]]


@pytest.mark.parametrize("reply", [OK[:-1], b"SSH-2.0\r\n", b"HTTP/1.1 502 Bad Gateway\r\n\r\n<html>"])
def test_a_broken_reply_is_asked_for_again(reply):
    with replying(reply, OK) as client:
        assert client.request("GET", "/") == [1]


def test_another_kind_of_server_is_named():
    with (
        replying(b"HTTP/1.1 200 OK\r\n\r\n<html>") as client,
        pytest.raises(ApiError, match="not a Wakeloop"),
    ):
        client.request("GET", "/")


def test_a_certificate_is_checked(monkeypatch):
    request = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=test"
    subprocess.run(
        [*request.split(), "-addext", "subjectAltName=IP:127.0.0.1"], check=True, capture_output=True
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("cert", "key")
    with replying(OK, OK, tls=tls) as client:
        with pytest.raises(Unreachable, match="CERTIFICATE_VERIFY_FAILED"):
            client.request("GET", "/", patience=0)
        monkeypatch.setattr(_connection, "_tls", lambda: ssl.create_default_context(cafile="cert"))
        assert client.request("GET", "/") == [1]
