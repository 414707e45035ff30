"""Worker processes. Unlike in `concurrent.futures`, one that dies takes only its own work with it."""

from __future__ import annotations

import gc
import multiprocessing
import os
import signal
import threading
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import cycle, islice
from multiprocessing.connection import Connection, wait
from typing import Any

from .. import plugins
from ..training.status import EpochEnd, OnProgress
from .hardware import keep_freed_memory, make_current, one_thread
from .one_job import Bundle, Context

Action = Callable[[Bundle, Context, OnProgress], Any]
POLL_SECONDS = 0.25


@dataclass(frozen=True)
class Outcome:
    """What came of a bundle: the action's value, or the text of its error."""

    bundle: Bundle
    value: Any = None
    error: str | None = None

    @property
    def has_failures(self) -> bool:
        """Whether the action raised, or has returned the errors of some jobs."""
        return bool(self.error or (isinstance(self.value, dict) and self.value))


class Workers:
    """`count` processes that share the devices in turn. With a count of 0, tasks run in this process."""

    def __init__(self, count: int, devices: list[str], context: Context) -> None:
        self.context = replace(context, device=devices[0])
        self.workers = [_Worker(replace(context, device=device)) for device in islice(cycle(devices), count)]

    def __enter__(self) -> Workers:
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self.workers:
            worker.stop()

    def map(
        self, action: Action, bundles: Iterable[Bundle], watch: OnProgress = lambda epochs: None
    ) -> Iterator[Outcome]:
        """Start the bundles in turn, and yield them as they end. `watch` hears of each epoch, and of time passing."""
        waiting = deque(bundles)
        while waiting and not self.workers:
            with one_thread():
                outcome = attempt(action, waiting.popleft(), self.context, watch)
            yield outcome
        busy: dict[Any, tuple[_Worker, Bundle]] = {}
        idle = deque(self.workers)
        while waiting or busy:
            while waiting and idle:
                worker, bundle = idle.popleft(), waiting.popleft()
                busy[worker.send(action, bundle)] = worker, bundle
            for connection in wait(list(busy), POLL_SECONDS):
                worker, bundle = busy[connection]
                message = worker.receive(bundle)
                if isinstance(message, Outcome):
                    del busy[connection]
                    idle.append(worker)
                    yield message
                else:
                    watch(message)
            watch([])


class _Worker:
    def __init__(self, context: Context) -> None:
        self.context, self.spawn = context, multiprocessing.get_context("spawn")
        self.process: Any = None

    def send(self, action: Action, bundle: Bundle) -> Connection:
        if self.process is None or not self.process.is_alive():
            self.connection, theirs = self.spawn.Pipe()
            self.process = self.spawn.Process(target=_serve, args=(theirs, self.context), daemon=True)
            self.process.start()
            theirs.close()
        with suppress(ConnectionError):  # it has just died, which `receive` reports
            self.connection.send((action, bundle))
        return self.connection

    def receive(self, bundle: Bundle) -> Outcome | Sequence[EpochEnd]:
        try:
            message = self.connection.recv()
        except (EOFError, ConnectionError):
            self.process.join()
            code = self.process.exitcode
            return Outcome(bundle, error=f"The worker died with exit code {code}. If memory ran out, lower --workers.")
        if isinstance(message, Outcome) and message.has_failures and self.context.device != "cpu":
            self.stop()  # after an error on a GPU, every later job of that process would fail too
        return message

    def stop(self) -> None:
        if self.process is not None:
            self.process.kill()
            self.process.join()


def _serve(connection: Connection, context: Context) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    plugins.load(context.plugins)
    keep_freed_memory()
    gc.freeze()  # or every full collection would walk all that the imports made
    with one_thread():
        while True:
            try:
                action, bundle = connection.recv()
            except EOFError:
                return
            connection.send(attempt(action, bundle, context, connection.send))


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def attempt(action: Action, bundle: Bundle, context: Context, on_progress: OnProgress) -> Outcome:
    """Run `action` on the context's device. An exception becomes the outcome's error."""
    try:
        make_current(context.device)
        return Outcome(bundle, action(bundle, context, on_progress))
    except Exception:
        return Outcome(bundle, error=traceback.format_exc())
