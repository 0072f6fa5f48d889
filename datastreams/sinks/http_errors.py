"""Says what an HTTP status or a broken call means for a record.

Messages end up in status and logs, so they name the host but no path, and quote no body.
"""

import pycurl

from datastreams.errors import Doubtful, Reject, Unavailable


class HttpError(Exception):
    """An answer that may be different on the next attempt, such as 404 or 500."""


_BY_STATUS: dict[int, type[Exception]] = {
    **dict.fromkeys((400, 409, 413, 422), Reject),
    **dict.fromkeys((401, 407, 429, 502, 503), Unavailable),
    **dict.fromkeys((403, 504), Doubtful),
}

#: Once the request has left, the record itself may be what made the server hang or hang up.
_IN_MID_CALL = {
    pycurl.E_OPERATION_TIMEDOUT,
    pycurl.E_GOT_NOTHING,
    pycurl.E_SEND_ERROR,
    pycurl.E_RECV_ERROR,
    pycurl.E_PARTIAL_FILE,
    pycurl.E_FTP_WEIRD_SERVER_REPLY,  # despite its name, of any protocol
    pycurl.E_HTTP2,
    92,  # CURLE_HTTP2_STREAM, which pycurl does not name
}
#: libcurl says either when a request's head is over a megabyte.
_TOO_LARGE = {pycurl.E_OUT_OF_MEMORY, 100}


def error_for(status: int, who: str, *, body: bytes = b"", retry_after: float = 0) -> Exception:
    """Return the exception for a status outside 2xx. Only a dead letter shows the body."""
    message = f"{who} answered HTTP {status}."
    if 300 <= status < 400:
        message += " Redirects are not followed, so give the final URL."
    kind = _BY_STATUS.get(status, HttpError)
    words = body[:2000].decode(errors="replace").strip()
    if kind is Unavailable:
        return Unavailable(message, retry_after=retry_after)
    if kind is Doubtful:
        error: Exception = Doubtful(message)
        error.add_note(words)
    else:
        error = kind(f"{message} {words}".strip())
    error.summary = f"HTTP {status}"  # type: ignore[attr-defined]
    return error


def broken_call(code: int, who: str, *, sent: bool) -> Exception:
    """Return the exception for one of libcurl's error codes."""
    message = f"The call to {who} failed: {pycurl.easy_strerror(code)}."
    if code in _TOO_LARGE:
        return Reject(f"The request's URL or headers are too large to send to {who}.")
    return Doubtful(message) if sent and code in _IN_MID_CALL else Unavailable(message)
