"""The connection itself, to a proxy and a server on loopback."""

import asyncio
import base64
import socket

import pytest

from panelist.design.model import Model
from panelist.llm.base import Fault
from panelist.llm.hosted import http

KEY = "sk-test-0123456789abcdef"


async def post(url):
    headers = {"Authorization": f"Bearer {KEY}"}
    endpoint = http.Endpoint(Model(name="m", base_url=url), "/chat/completions", headers, [KEY])
    try:
        return await endpoint.request({"messages": [{"role": "user", "content": "x"}]})
    finally:
        await endpoint.close()


@pytest.mark.parametrize("prefix", ["http://", "", "http://lab:secret@"])
def test_a_proxy_never_sees_the_key(provider, monkeypatch, prefix):
    seen = []

    async def refuse(reader, writer):
        seen.append((await reader.readuntil(b"\r\n\r\n")).decode())
        writer.write(b"HTTP/1.1 407 Proxy Authentication Required\r\nContent-Length: 0\r\n\r\n")
        writer.close()

    async def through_proxy():
        async with await asyncio.start_server(refuse, "127.0.0.1", 0) as proxy:
            address = f"{prefix}127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
            monkeypatch.setattr(http, "getproxies", lambda: {"https": address})
            await post(provider.url.replace("http:", "https:"))

    monkeypatch.setattr(http, "_LOOPBACK", ())
    monkeypatch.setattr(http, "proxy_bypass", lambda host: False)
    with pytest.raises(Fault) as raised:
        asyncio.run(through_proxy())
    assert seen[0].startswith("CONNECT") and KEY not in seen[0]
    assert (base64.b64encode(b"lab:secret").decode() in seen[0]) == ("@" in prefix)
    assert "proxy answered 407" in str(raised.value) and not raised.value.billed


def test_a_waiting_connection_is_kept_alive(provider, monkeypatch):
    kept, plain = [], socket.socket.setsockopt

    def note(self, *option):
        kept.append(option == (socket.SOL_SOCKET, socket.SO_KEEPALIVE, True))
        plain(self, *option)

    monkeypatch.setattr(socket.socket, "setsockopt", note)
    # The server's own sockets are no evidence.
    monkeypatch.setattr("aiohttp.web_protocol.tcp_keepalive", lambda transport: None)
    provider.script = lambda asked: "Hello."
    assert asyncio.run(post(provider.url))[0] == 200 and any(kept)
