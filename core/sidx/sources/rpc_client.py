"""JSON-RPC over HTTP, at a limited rate, with each failure named and none showing the URL's secrets."""

import threading
import time
from collections.abc import Callable
from functools import partial
from http import HTTPStatus
from http.client import BadStatusLine
from ssl import SSLEOFError, SSLError, SSLZeroReturnError
from typing import Any, Generic, TypeVar

import requests
from pydantic import BaseModel, ValidationError

from sidx.errors import SourceError, SourceUnavailableError
from sidx.sources.base import SourceOptions
from sidx.sources.retrying import BusyError, Requester
from sidx.text.redaction import public_name, redact, secrets_in, silence_wire_logs

Result = TypeVar("Result", bound=BaseModel)

_MIB = 1 << 20
_REPLY_LIMIT = 512 * _MIB
# Requests that are wrong in themselves. Other codes are for overload, a failing database or a node that lags.
_LASTING_CODES = (-32700, -32600, -32601, -32602)
_CUT_OFF = (ConnectionError, SSLEOFError, SSLZeroReturnError)


class RefusedError(SourceError):
    """The node understood the request and will not serve it."""


class _Fault(BaseModel):
    code: int
    message: str = ""


class _Reply(BaseModel, Generic[Result]):
    result: Result | None = None
    error: _Fault | None = None


class RpcClient:
    def __init__(self, url: str, kind: str, options: SourceOptions) -> None:
        """`kind` says in messages what the URL should be, with its article."""
        silence_wire_logs()
        self.name = public_name(url)
        self._url, self._kind, self._options = url, kind, options
        self._session = requests.Session()
        self._requester = Requester(self.name, options)
        self._next_turn, self._lock = 0.0, threading.Lock()
        self._has_answered = False

    def call(
        self,
        method: str,
        shape: type[Result],
        params: dict[str, Any] | None = None,
        is_answer: Callable[[str], object] = lambda message: False,
    ) -> Result:
        """`is_answer` picks, by their message, the errors that are not tried again whatever their code."""
        return self._requester.call(partial(self._call_once, method, shape, params, is_answer))

    def _call_once(
        self, method: str, shape: type[Result], params: dict[str, Any] | None, is_answer: Callable[[str], object]
    ) -> Result:
        self._wait_for_turn()
        content = self._post({"jsonrpc": "2.0", "id": 1, "method": method} | ({"params": params} if params else {}))
        try:
            reply = _Reply[shape].model_validate_json(content)  # type: ignore[valid-type]
        except ValidationError:
            reply = _Reply()
        if reply.error:
            is_refusal = reply.error.code in _LASTING_CODES or is_answer(reply.error.message)
            kind = RefusedError if is_refusal else SourceUnavailableError
            cause = redact(reply.error.message, secrets_in(self._url))
            raise kind(f"{self.name}: {method} failed: {cause:.300} (code {reply.error.code})")
        if reply.result is None:
            raise self._out_of_place(f"the reply to {method} is empty, or not {self._kind}'s")
        self._has_answered = True
        return reply.result

    def _out_of_place(self, cause: str) -> SourceError:
        """At first that means a wrong URL. Once a node has answered, it means a proxy that stands in for it."""
        if self._has_answered:
            return SourceUnavailableError(f"{self.name}: {cause}")
        return SourceError(f"{self.name}: {cause}. Check that this is the URL of {self._kind}")

    def _wait_for_turn(self) -> None:
        with self._lock:
            turn = max(self._next_turn, time.monotonic())
            self._next_turn = turn + 1 / self._options.rpc_rate_limit
        self._requester.pause(turn - time.monotonic())

    def _post(self, body: dict[str, Any]) -> bytearray:
        """The library's own messages quote the URL, so none is passed on."""
        timeout = self._options.source_timeout
        try:
            with self._session.post(self._url, json=body, timeout=timeout, stream=True, allow_redirects=False) as reply:
                self._check_status(reply)
                return self._content(reply)
        except requests.Timeout:
            raise SourceUnavailableError(f"{self.name}: no answer within {timeout:g} s") from None
        except ValueError:
            raise SourceError(f"{self.name}: not a valid URL") from None
        except requests.RequestException as error:
            raise self._connection_failure(error) from None

    def _connection_failure(self, error: BaseException) -> SourceError:
        """Another protocol or a bad certificate is an answer of a kind. A connection that is cut is none."""
        while earlier := error.__cause__ or error.__context__:
            error = earlier
        cause = f"the connection failed: {getattr(error, 'strerror', None) or type(error).__name__}"
        if isinstance(error, SSLError | BadStatusLine) and not isinstance(error, _CUT_OFF):
            return self._out_of_place(cause)
        return SourceUnavailableError(f"{self.name}: {cause}")

    def _check_status(self, reply: requests.Response) -> None:
        status, pause = reply.status_code, reply.headers.get("Retry-After", "")
        if status in (408, 429) or (status >= 500 and status != HTTPStatus.NOT_IMPLEMENTED):
            cause = "too many requests; lower rpc_rate_limit" if status == 429 else "the server is busy or down"
            raise BusyError(f"{self.name}: HTTP {status}: {cause}", int(pause) if pause.isdecimal() else 0)
        if status in (401, 403):
            raise SourceError(f"{self.name}: HTTP {status}: the credentials in the URL are wrong or missing")
        if status != 200:
            raise self._out_of_place(f"HTTP {status}")

    def _content(self, reply: requests.Response) -> bytearray:
        content = bytearray()
        for piece in reply.iter_content(_MIB):
            content += piece
            if len(content) > _REPLY_LIMIT:
                raise SourceError(f"{self.name}: a reply is over {_REPLY_LIMIT // _MIB} MiB; lower rpc_page_size")
        return content
