"""Worker processes. Unlike in `concurrent.futures`, one that dies takes only its own work with it."""

from __future__ import annotations

import gc
import multiprocessing
import os
import signal
import threading
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import cycle, islice
from multiprocessing.connection import Connection, wait
from typing import Any

from .. import plugins
from ..training.loop import OnProgress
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
        self,
        action: Action,
        bundles: Iterable[Bundle],
        watch: Callable[[Bundle, float], None] = lambda bundle, share: None,
    ) -> Iterator[Outcome]:
        """Start the bundles in turn, and yield them as they end. `watch` hears how far the running ones are."""
        waiting = deque(bundles)
        while waiting and not self.workers:
            with one_thread():
                outcome = attempt(action, waiting[0], self.context, lambda share: watch(waiting[0], share))
            waiting.popleft()
            yield outcome
        busy: dict[Any, tuple[_Worker, Bundle]] = {}
        idle = deque(self.workers)
        while waiting or busy:
            while waiting and idle:
                worker, bundle = idle.popleft(), waiting.popleft()
                busy[worker.send(action, bundle)] = worker, bundle
            for connection in wait(list(busy), POLL_SECONDS):
                worker, bundle = busy.pop(connection)
                idle.append(worker)
                yield worker.receive(bundle)
            for worker, bundle in busy.values():
                watch(bundle, worker.share.value)


class _Worker:
    def __init__(self, context: Context) -> None:
        self.context, self.spawn = context, multiprocessing.get_context("spawn")
        self.share = self.spawn.RawValue("d")
        self.process: Any = None

    def send(self, action: Action, bundle: Bundle) -> Connection:
        if self.process is None or not self.process.is_alive():
            self.connection, theirs = self.spawn.Pipe()
            self.process = self.spawn.Process(target=_serve, args=(theirs, self.context, self.share), daemon=True)
            self.process.start()
            theirs.close()
        self.share.value = 0
        with suppress(ConnectionError):  # it has just died, which `receive` reports
            self.connection.send((action, bundle))
        return self.connection

    def receive(self, bundle: Bundle) -> Outcome:
        try:
            outcome = self.connection.recv()
        except (EOFError, ConnectionError):
            self.process.join()
            code = self.process.exitcode
            return Outcome(bundle, error=f"The worker died with exit code {code}. If memory ran out, lower --workers.")
        has_failed = outcome.error or (isinstance(outcome.value, dict) and outcome.value)
        if has_failed and self.context.device != "cpu":
            self.stop()  # after an error on a GPU, every later job of that process would fail too
        return outcome

    def stop(self) -> None:
        if self.process is not None:
            self.process.kill()
            self.process.join()


def _serve(connection: Connection, context: Context, share: Any) -> None:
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
            connection.send(attempt(action, bundle, context, lambda done: setattr(share, "value", done)))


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
