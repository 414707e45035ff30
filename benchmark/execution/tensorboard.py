"""`--tensorboard`: each epoch's named losses and validation scores, in OUT/tensorboard."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec

from ...datasets import InputError
from ..planning.job import Job
from ..records.store import Store
from ..training.status import EpochEnd, OnProgress


def require_tensorboard() -> None:
    """Refuse unless it is installed."""
    if find_spec("tensorboard") is None:
        raise InputError('--tensorboard needs TensorBoard. In the checkout, run: pip install ".[tensorboard]"')


@contextmanager
def also_writing(on_progress: OnProgress, jobs: Sequence[Job], store: Store) -> Iterator[OnProgress]:
    """`on_progress`, which also writes to a folder for each job that is named like its record."""
    from torch.utils.tensorboard import SummaryWriter

    folders = {
        job.key: store.out / "tensorboard" / store.path(job, "").relative_to(store.out / "records") for job in jobs
    }
    writers: dict[str, SummaryWriter] = {}
    with ExitStack() as stack:

        def write(epochs: Sequence[EpochEnd]) -> None:
            for end in epochs:
                if end.key not in writers:  # what an earlier attempt wrote from this epoch on is dropped
                    writers[end.key] = stack.enter_context(SummaryWriter(str(folders[end.key]), purge_step=end.epoch))
                for kind, values in {"loss": end.losses, "score": end.scores}.items():
                    for name, value in values.items():
                        writers[end.key].add_scalar(f"{kind}/{name}", value, end.epoch)
                writers[end.key].flush()
            on_progress(epochs)

        yield write
