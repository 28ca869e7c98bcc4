"""A small MessagePack-RPC client that shares no code with librcs-client."""

import contextlib
import socket

import msgpack

# Long enough for a sanitized daemon on a busy machine. It only turns a hang into a failure.
PATIENCE = 60


class RpcError(Exception):
    """An error response."""

    def __init__(self, text):
        super().__init__(text)
        self.code, _, self.message = text.partition(": ")


@contextlib.contextmanager
def refused(code, words=""):
    """Expects an error response with `words` in its message."""
    try:
        yield
    except RpcError as error:
        assert error.code == code and words in error.message, error
    else:
        raise AssertionError(f"expected {code}")


def request(request_id, method, params=None):
    """The bytes of one request."""
    return msgpack.packb([0, request_id, method, [] if params is None else [params]])


class Client:
    """One connection. `call` is a round trip; `send` and `receive` are for pipelining and for raw bytes."""

    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
        try:
            self.socket.connect(str(path))
        except OSError:
            self.socket.close()
            raise
        self.socket.settimeout(PATIENCE)
        self._unpacker = msgpack.Unpacker(max_buffer_size=1 << 30)
        self._last_id = 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.socket.close()

    def send(self, data, descriptors=()):
        sent = socket.send_fds(self.socket, [data], descriptors) if descriptors else 0
        if sent < len(data):
            self.socket.sendall(memoryview(data)[sent:])

    def receive(self):
        """The next response as (id, error, result), or None once the daemon has closed the connection."""
        while (response := next(self._unpacker, None)) is None:
            try:
                data = self.socket.recv(1 << 20)
            except ConnectionResetError:
                return None
            if not data:
                return None
            self._unpacker.feed(data)
        kind, request_id, error, result = response
        assert kind == 1
        return request_id, error, result

    def call(self, method, params=None, descriptors=()):
        self._last_id += 1
        self.send(request(self._last_id, method, params), descriptors)
        request_id, error, result = self.receive()
        assert request_id == self._last_id
        if error is not None:
            assert result is None
            raise RpcError(error)
        return result

    def reduce(self, matrix, per, **params):
        return self.call("reduce", {"matrix": matrix, "per": per, **params})

    def attach(self, file):
        """Attaches an open file, and returns the buffer's id."""
        return self.call("attach", descriptors=[file.fileno()])["buffer"]

    def put(self, name, matrix, **params):
        return self.call("put", {"name": name, "matrix": matrix, **params})
