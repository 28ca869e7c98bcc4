"""Lends connections, one to each call, so that threads neither wait for each other nor mix their messages."""

from collections import deque
from collections.abc import Callable
from typing import Concatenate, ParamSpec, TypeVar

from rcs import _endpoint, _private
from rcs._connection import Connection, LapsedError
from rcs._errors import Error, NoDaemonError, TooLargeError

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

_MOST_IDLE = 64


class Pool:
    def __init__(self, socket: str | None, device: str, timeout: float | None, *, may_start: bool) -> None:
        self._socket, self._device, self._timeout, self._may_start = socket, device, timeout, may_start
        self._idle: deque[Connection] = deque(maxlen=_MOST_IDLE)

    def run(
        self,
        work: Callable[Concatenate[Connection, Parameters], Result],
        *args: Parameters.args,
        **kwargs: Parameters.kwargs,
    ) -> Result:
        """Does the work again if its connection turns out to have ended while it was idle."""
        while True:
            idle = self._take_idle()
            connection = idle or self._open()
            before, is_sound = connection.requests, False
            try:
                with connection.lock:
                    result = work(connection, *args, **kwargs)
                is_sound = True
                return result
            except LapsedError:
                if not idle or connection.requests > before + 1:
                    raise
            except Error as error:
                # The daemon closes the connection after some of these.
                is_sound = not isinstance(error, TooLargeError)
                raise
            finally:
                self._give_back(connection, is_sound)

    def _take_idle(self) -> Connection | None:
        try:
            while not (connection := self._idle.pop()).is_reusable:
                pass
        except IndexError:
            return None
        return connection

    def _give_back(self, connection: Connection, is_sound: bool) -> None:
        if is_sound and connection.is_reusable:
            connection.tidy()
            self._idle.append(connection)
        else:
            connection.close()

    def _open(self) -> Connection:
        named = _endpoint.named(self._socket)
        try:
            stream = _endpoint.connect(_endpoint.usual() if named is None else named, self._timeout)
        except NoDaemonError:
            if named is not None or not self._may_start:
                raise
            stream = None
        connection = Connection(stream or _private.connect(self._device == "gpu", self._timeout), self._device)
        try:
            connection.greet()
        except BaseException:
            connection.close()
            raise
        return connection

    def close(self) -> None:
        while connection := self._take_idle():
            connection.close()
