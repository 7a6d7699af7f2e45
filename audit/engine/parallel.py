"""Runs jobs through joblib: on this machine's cores, or on whatever backend the caller has chosen."""

import gc
import os
import signal
import sys
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
lazy from multiprocessing import current_process, resource_tracker

lazy from joblib import Parallel, cpu_count, delayed
lazy from joblib.externals.loky.process_executor import TerminatedWorkerError

from audit.errors import AuditError

_SECONDS_WORTH_WORKERS = 3.0
"""The work that other cores must be able to take over, as each worker needs about a second to start."""
_MOST_WORKERS = 8
"""Unless more are asked for: each holds a whole experiment in memory."""
_IDLE_SECONDS = 10


def run_all[Done](
    jobs: Sequence[Callable[[], Done]], seconds: Sequence[float], workers: int | None
) -> Generator[tuple[int, Done]]:
    """Each job's position and result, as it ends. `seconds` is a guess at how long each takes."""
    worthwhile = workers or sum(seconds) - max(seconds, default=0) >= _SECONDS_WORTH_WORKERS
    if workers == 1 or len(jobs) < 2 or not worthwhile:
        yield from enumerate(job() for job in jobs)
        return
    pool = Parallel(
        min(workers or min(cpu_count(), _MOST_WORKERS), len(jobs)),
        return_as="generator_unordered",
        batch_size=1,
        idle_worker_timeout=_IDLE_SECONDS,
    )
    longest_first = sorted(range(len(jobs)), key=lambda position: -seconds[position])
    with warnings.catch_warnings(), ExitStack() as ending:
        # joblib replaces a worker that has grown, and remarks on that and on jobs that an error cancels.
        warnings.filterwarnings("ignore", category=UserWarning, module="joblib")
        try:
            with _interrupts_held():
                results = pool(delayed(_run)(at, jobs[at], Path.cwd()) for at in longest_first)
                ending.callback(results.close)
            yield from results
        except TerminatedWorkerError as error:
            raise AuditError("a worker was killed, perhaps for lack of memory; try --jobs 1") from error


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Workers that start meanwhile never see Ctrl-C, and so print no traceback. Their parent gets it, and ends them."""
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # starting it later would let the signal through again
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _run[Done](position: int, job: Callable[[], Done], folder: Path) -> tuple[int, Done]:
    """A worker may have been started anywhere, and messages spell paths from the working directory."""
    os.chdir(folder)
    done = job()
    # Between jobs, joblib's own workers collect every generation. What has lasted so far is modules and caches.
    if current_process().name.startswith("LokyProcess"):
        gc.freeze()
    return position, done
