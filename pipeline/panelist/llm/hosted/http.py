"""One JSON request to a model's endpoint, with every failure turned into a `Fault`."""

import json
import math
import socket
import ssl
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any
from urllib.request import getproxies, proxy_bypass

import aiohttp
import orjson
from yarl import URL

from panelist import __version__
from panelist.design.model import Model
from panelist.llm.base import Fault

MAX_RESPONSE = 32_000_000
USER_AGENT = f"panelist/{__version__}"
_LOOPBACK = ("localhost", "127.", "::1", "0.0.0.0")


class Endpoint:
    def __init__(
        self, model: Model, path: str, headers: dict[str, str], secrets: Sequence[str]
    ) -> None:
        self._model, self._url = model, URL(model.url + path)
        self._headers = headers | {"Content-Type": "application/json"}
        self._secrets, self._where = secrets, f"{model.title} at {model.url}"
        self._session: aiohttp.ClientSession | None = None

    def _open(self) -> aiohttp.ClientSession:
        trusted = _trusted() if self._url.scheme == "https" else True
        # No headers here: aiohttp shows a session's own to the proxy, outside the encryption.
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=trusted, socket_factory=_kept_alive),
            timeout=aiohttp.ClientTimeout(total=self._model.timeout, sock_connect=20),
            cookie_jar=aiohttp.DummyCookieJar(),
            # Once, here: aiohttp's trust_env looks the proxy up again for every request.
            proxy=_proxy(self._model),
        )

    async def request(
        self, body: dict[str, Any] | None, url: str | None = None
    ) -> tuple[int, Mapping[str, str], bytes]:
        """The response's status, headers and body, with the key blanked out.

        Without a `body` it is a GET. `url` is another address on the same server.
        """
        session = self._session = self._session or self._open()
        where = self._where
        try:
            async with session.request(
                "POST" if body else "GET",
                url or self._url,
                data=body and orjson.dumps(body),
                headers=self._headers,
                allow_redirects=False,
            ) as response:
                chunks, size = [], 0
                while not response.content.at_eof():
                    chunks.append(await response.content.readany())
                    if (size := size + len(chunks[-1])) > MAX_RESPONSE:
                        message = f"{where} sent over {MAX_RESPONSE:,} bytes."
                        raise Fault("rejected", message, billed=True)
        except aiohttp.ClientHttpProxyError as error:
            message = f"The proxy answered {error.status} for {where}. Check HTTPS_PROXY."
            raise Fault("unreachable", message) from None
        except aiohttp.ClientConnectorCertificateError as error:
            message = f"{where}: {error}. If you trust its issuer, name that in SSL_CERT_FILE."
            raise Fault("fatal", message) from None
        except aiohttp.ClientSSLError as error:
            raise Fault("fatal", f"{where}: {error}. Check http or https in `base_url`.") from None
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            message = f"Cannot connect to {where} ({error}). Check `base_url`, and that it is up."
            raise Fault("unreachable", message) from None
        except TimeoutError:
            message = f"{where} gave no reply in {self._model.timeout:g} s. Raise its `timeout`."
            raise Fault("timeout", message) from None
        except (aiohttp.ClientError, OSError) as error:
            message = f"{where} broke the connection ({type(error).__name__})."
            raise Fault("transient", message, billed=True) from None
        return response.status, response.headers, blanked(b"".join(chunks), self._secrets)

    async def close(self) -> None:
        if self._session:
            await self._session.close()
            self._session = None


def _kept_alive(address: aiohttp.AddrInfoType) -> socket.socket:
    """A router may drop a connection that is silent for minutes, while a paid reply is written."""
    made = socket.socket(*address[:3])
    made.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, True)
    # macOS has the second name for the first.
    for name in ("TCP_KEEPIDLE", "TCP_KEEPALIVE", "TCP_KEEPINTVL"):
        if hasattr(socket, name):
            made.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), 60)
    return made


def _proxy(model: Model) -> str | None:
    url = URL(model.url)
    if model.host.startswith(_LOOPBACK) or proxy_bypass(url.authority):
        return None
    proxy = getproxies().get(url.scheme)
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


@cache
def _trusted() -> ssl.SSLContext:
    """The system's certificates, as in the providers' SDKs. Python's own may have none on macOS."""
    import httpx2

    return httpx2.create_ssl_context()


def client_settings(model: Model) -> dict[str, Any]:
    """What makes an httpx2 client go the way that `Endpoint` goes, and nowhere else."""
    return {
        "proxy": _proxy(model),
        "verify": _trusted(),
        "trust_env": False,
        "follow_redirects": False,
        "timeout": 600,
    }


def blanked(raw: bytes, secrets: Sequence[str]) -> bytes:
    """Servers echo keys in errors. A placeholder such as "anything" may also be a reply's word."""
    for secret in secrets:
        if len(secret) >= (16 if secret.isalpha() else 8):
            raw = raw.replace(secret.encode(), b"[key]")
    return raw


def json_lines(raw: bytes) -> Iterator[dict[str, Any]]:
    """Split as bytes: a reply may hold characters that text takes for line breaks."""
    return (line for line in map(decode, raw.splitlines()) if isinstance(line, dict))


def decode(raw: bytes) -> Any:
    """A body's JSON, or None."""
    try:
        return orjson.loads(raw)
    except orjson.JSONDecodeError:
        pass
    # orjson refuses half a character, a bare line break or a NaN, in a reply that is paid for.
    try:
        text = raw.decode("utf-8-sig", errors="replace")
        lenient = json.loads(text, parse_constant=_finite, parse_float=_finite, strict=False)
        return orjson.loads(json.dumps(lenient, ensure_ascii=False).encode(errors="replace"))
    except (ValueError, RecursionError):
        return None


def _finite(text: str) -> float | None:
    """OpenAI writes the logarithm of 0 as -9999."""
    number = float(text)
    return number if math.isfinite(number) else -9999 if number < 0 else None
