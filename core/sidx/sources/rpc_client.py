"""JSON-RPC over HTTP, at a limited rate, with each failure named and none showing the URL's secrets."""

import re
import socket
import threading
import time
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from http import HTTPStatus
from http.client import BadStatusLine
from ipaddress import ip_address
from ssl import SSLEOFError, SSLError, SSLZeroReturnError
from typing import Any, TypeVar
from urllib.parse import urlsplit

import msgspec
import requests
from pydantic import BaseModel, ValidationError

from sidx.errors import SourceError, SourceUnavailableError
from sidx.sources.base import SourceOptions, is_outage
from sidx.sources.retrying import BusyError, Requester
from sidx.text import public_name, redact, secrets_in, silence_wire_logs

Result = TypeVar("Result", bound=BaseModel)
Outcome = TypeVar("Outcome")
Call = tuple[str, Sequence[Any]]
"""A method and its parameters."""
IsAnswer = Callable[[str], object]
"""Picks, by their message, the errors that are not tried again whatever their code."""

_MIB = 1 << 20
_REPLY_LIMIT = 512 * _MIB
# Requests that are wrong in themselves. Other codes are for overload, a failing database or a node that lags.
_LASTING_CODES = (-32700, -32600, -32601, -32602)
_NO_METHOD = re.compile(
    r"(method|namespace|api|tracer|trace_|debug_).*(not (\w+ )?(exist|found|available|supported|allowed|enabled|"
    r"implemented|whitelisted)|unsupported|disabled)|(unsupported|unknown) (rpc )?(method|tracer)",
    re.IGNORECASE,
)
_TOO_MANY = re.compile(r"rate.?limit|too many requests|per second|request (rate|count)", re.IGNORECASE)
_STATUSES_OF_REFUSALS = (400, 403, 404, 405, 413)
_LARGEST_BATCH = 100
_BATCHES_BEFORE_GROWTH = 50
_CUT_OFF = (ConnectionError, SSLEOFError, SSLZeroReturnError)


class RefusedError(SourceError):
    """The node understood the request and will not serve it."""


class NoMethodError(RefusedError):
    """The node does not have the method, or keeps it from this user."""


class _Fault(msgspec.Struct):
    code: int
    message: str = ""


class _Reply(msgspec.Struct):
    id: int | str | None = None
    result: msgspec.Raw = msgspec.Raw()
    error: _Fault | None = None


_REPLIES = msgspec.json.Decoder(_Reply | list[_Reply])


class _BatchSize:
    """Halves when a batch fails, whatever the reason, and doubles again after many that did not."""

    def __init__(self) -> None:
        self.calls, self._successes = _LARGEST_BATCH, 0

    def note(self, asked: int, answered: int) -> None:
        self._successes += 1
        if answered < asked:
            self.calls, self._successes = max(asked // 2, 1), 0
        elif self._successes % _BATCHES_BEFORE_GROWTH == 0:
            self.calls = min(2 * self.calls, _LARGEST_BATCH)


class RpcClient:
    def __init__(self, url: str, kind: str, options: SourceOptions, spares_local: bool = False) -> None:
        """`kind` says in messages what the URL should be, with its article.

        With `spares_local`, a local node is held to no rate limit but one that the user has set.
        """
        silence_wire_logs()
        self.name = public_name(url)
        self._url, self._kind, self._options = url, kind, options
        self._session = requests.Session()
        self._requester = Requester(self.name, options)
        self._next_turn, self._lock = 0.0, threading.Lock()
        self._has_answered = False
        self._spares_local = spares_local
        self._batch_sizes: dict[str, _BatchSize] = {}

    @cached_property
    def is_local(self) -> bool:
        """Whether the node is on this machine or in a private network."""
        try:
            found = socket.getaddrinfo(urlsplit(self._url).hostname or "", None)
        except (OSError, ValueError):
            return False
        return all(ip_address(address[0]).is_private for *_, address in found)

    def call(
        self,
        method: str,
        shape: type[Result],
        params: dict[str, Any] | list[Any] | None = None,
        is_answer: IsAnswer = lambda message: False,
    ) -> Result:
        def once() -> Result:
            try:
                result = shape.model_validate_json(bytes(self._result(method, params, is_answer)))
            except ValidationError:
                raise self._not_a_reply(method) from None
            self._has_answered = True
            return result

        return self._requester.call(once)

    def results(self, calls: Sequence[Call], is_answer: IsAnswer) -> list[memoryview | RefusedError]:
        """Each call's result as JSON, or an error that is an answer. They go in batches that the node takes."""
        results: list[memoryview | RefusedError] = []
        while rest := calls[len(results) :]:
            results += self._requester.call(partial(self._some_results, rest, is_answer))
        return results

    def has(self, method: str) -> bool:
        """Whether the node answers a method that takes no parameters."""
        try:
            self._requester.call(partial(self._result, method, None, lambda message: True))
        except RefusedError:
            return False
        return True

    def retried(self, job: Callable[[], Outcome]) -> Outcome:
        """Gives a job the tries of a request, for the outages that only its reading of a refusal shows."""
        return self._requester.call(job)

    def pause(self, seconds: float) -> None:
        self._requester.pause(seconds)

    def _some_results(self, calls: Sequence[Call], is_answer: IsAnswer) -> list[memoryview | RefusedError]:
        """Those of the first calls. A call that fails in a batch ends up alone, and then its error is believed."""
        size = self._batch_sizes.setdefault(calls[-1][0], _BatchSize())
        calls = calls[: size.calls]
        results: list[memoryview | RefusedError] = []
        try:
            results = self._batch(calls, is_answer) if len(calls) > 1 else [self._result(*calls[0], is_answer)]
        except SourceError as error:
            if type(error) is RefusedError and is_answer(str(error)):
                results = [error]
            elif len(calls) == 1 or is_outage(error):
                raise
        finally:
            size.note(len(calls), len(results) if len(calls) > 1 else 1)
        return results

    def _batch(self, calls: Sequence[Call], is_answer: IsAnswer) -> list[memoryview | RefusedError]:
        replies = _decoded(self._post([_request(number, *call) for number, call in enumerate(calls)]))
        if replies is None:
            raise self._not_a_reply(calls[0][0])
        by_id = {reply.id: reply for reply in (replies if isinstance(replies, list) else [replies])}
        results: list[memoryview | RefusedError] = []
        for number, (method, _) in enumerate(calls):
            reply = by_id.get(number) or _Reply(error=by_id.get(None, _Reply()).error)
            error = reply.error and self._failure(method, reply.error, is_answer)
            if isinstance(error, BusyError) and not results:
                raise error
            if type(error) is RefusedError and reply.id is not None and is_answer(str(error)):
                results.append(error)
            elif error or not reply.result:
                break
            else:
                results.append(memoryview(reply.result))
        return results

    def _result(self, method: str, params: object, is_answer: IsAnswer) -> memoryview:
        reply = _decoded(self._post(_request(1, method, params)))
        if isinstance(reply, _Reply) and reply.error:
            raise self._failure(method, reply.error, is_answer)
        if not isinstance(reply, _Reply) or not reply.result:
            raise self._not_a_reply(method)
        return memoryview(reply.result)

    def _failure(self, method: str, fault: _Fault, is_answer: IsAnswer) -> SourceError:
        cause = redact(fault.message, secrets_in(self._url))
        message = f"{self.name}: {method} failed: {cause:.300} (code {fault.code})"
        if fault.code == HTTPStatus.TOO_MANY_REQUESTS or _TOO_MANY.search(fault.message):
            return BusyError(f"{message}; lower rpc_rate_limit", 0)
        if fault.code == -32601 or (_NO_METHOD.search(fault.message) and not is_answer(fault.message)):
            return NoMethodError(message)
        is_refusal = fault.code in _LASTING_CODES or is_answer(fault.message)
        return RefusedError(message) if is_refusal else SourceUnavailableError(message)

    def _not_a_reply(self, method: str) -> SourceError:
        return self._out_of_place(f"the reply to {method} is empty, cut off, or not {self._kind}'s")

    def _out_of_place(self, cause: str) -> SourceError:
        """At first that means a wrong URL. Once a node has answered, it means a proxy that stands in for it."""
        if self._has_answered:
            return SourceUnavailableError(f"{self.name}: {cause}")
        return SourceError(f"{self.name}: {cause}. Check that this is the URL of {self._kind}")

    def _wait_for_turn(self) -> None:
        if self._spares_local and self.is_local and "rpc_rate_limit" not in self._options.model_fields_set:
            return
        with self._lock:
            turn = max(self._next_turn, time.monotonic())
            self._next_turn = turn + 1 / self._options.rpc_rate_limit
        self._requester.pause(turn - time.monotonic())

    def _post(self, body: Any) -> bytes:
        """The library's own messages quote the URL, so none is passed on."""
        self._wait_for_turn()
        timeout = self._options.source_timeout
        # Nearby, compressing takes longer than sending.
        headers = {"Accept-Encoding": "identity"} if self._spares_local and self.is_local else {}
        try:
            with self._session.post(
                self._url, json=body, headers=headers, timeout=timeout, stream=True, allow_redirects=False
            ) as reply:
                if reply.status_code in _STATUSES_OF_REFUSALS and self._has_answered:
                    refusal = _decoded(content := self._content(reply))
                    if isinstance(refusal, _Reply) and refusal.error:
                        return content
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

    def _content(self, reply: requests.Response) -> bytes:
        """A body that is asked for in one piece of its own length is not copied."""
        pieces, size, length = [], 0, reply.headers.get("Content-Length", "")
        is_plain = length.isdecimal() and "Content-Encoding" not in reply.headers
        for piece in reply.iter_content(min(int(length), _REPLY_LIMIT) if is_plain else _MIB):
            pieces.append(piece)
            if (size := size + len(piece)) > _REPLY_LIMIT:
                raise SourceError(f"{self.name}: a reply is over {_REPLY_LIMIT // _MIB} MiB; lower rpc_page_size")
        return b"".join(pieces)


def _request(number: int, method: str, params: object) -> dict[str, object]:
    return {"jsonrpc": "2.0", "id": number, "method": method} | ({} if params is None else {"params": params})


def _decoded(content: bytes) -> _Reply | list[_Reply] | None:
    """The results are checked to be JSON, and left as they came."""
    try:
        reply: _Reply | list[_Reply] = _REPLIES.decode(content)
    except (ValueError, RecursionError):
        return None
    return reply
