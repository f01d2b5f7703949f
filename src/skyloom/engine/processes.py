"""The process of a job, which is either a new Python or a fork of the run.

Starting Python and importing the library takes longer than most jobs of a small suite. A local run
therefore forks its jobs from a server, which is a copy of the run from before it planned anything.
The run itself is not forked for each job, because by then it has many threads and a large plan.
"""

import ctypes
import gc
import os
import signal
import socket
import sys
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path

from ducc0.misc import resize_thread_pool
from threadpoolctl import threadpool_limits

from skyloom.engine.costs import REUSED_MB
from skyloom.engine.job import run_job_file
from skyloom.errors import InputError, describe

M_TRIM_THRESHOLD = -1  # These are parameters of glibc's mallopt.
M_MMAP_THRESHOLD = -3
GC_THRESHOLD = 700  # Python's default, which the run has raised for its plan


def job_main() -> None:
    """Do the job that the arguments RULE, JOB_FILE and THREADS name, with just those threads."""
    *_, job_file, threads = sys.argv
    _limit_threads(int(threads))
    _reuse_freed_memory()
    try:
        run_job_file(Path(job_file), int(threads))
        gc.freeze()  # Otherwise the exit would search every imported module for garbage.
    except MemoryError:
        sys.exit("skyloom: out of memory; use fewer cores, or a lower Nside")
    except (InputError, OSError) as error:
        sys.exit(f"skyloom: {describe(error)}")


def _limit_threads(threads: int) -> None:
    """Give the threads to ducc0 and OpenMP. BLAS has one, as its rounding depends on the number."""
    # The libraries that a job imports later read these. Those that are loaded already must be told.
    counts = {"OMP": threads, "DUCC0": threads, "OPENBLAS": 1, "MKL": 1}
    os.environ.update({f"{name}_NUM_THREADS": str(count) for name, count in counts.items()})
    threadpool_limits({"openmp": threads, "blas": 1})
    resize_thread_pool(threads)


def _reuse_freed_memory() -> None:
    """Keep glibc from returning each freed array to the kernel, which must then clear it again."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_MMAP_THRESHOLD, REUSED_MB * 10**6)
        mallopt(M_TRIM_THRESHOLD, REUSED_MB * 10**6)


class JobServer:
    """A process that forks one child for each job. It ends with the process that made it."""

    def __init__(self) -> None:
        self._socket, theirs = socket.socketpair()
        with theirs:
            self._pid = _fork(lambda: _serve(theirs, self._socket))

    def run(self, command: Sequence[str], log: str) -> bool:
        """Do what the command of a job would do, and return whether it succeeded."""
        ours, theirs = Pipe()
        with theirs:
            socket.send_fds(self._socket, [b"."], [theirs.fileno()])
        # A job that fails or is killed closes the connection without an answer.
        with ours, suppress(EOFError, ConnectionError):
            ours.send((command, log, Path.cwd(), dict(os.environ)))
            return ours.recv()
        return False

    def close(self) -> None:
        """End the server once its jobs have ended."""
        self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()
        os.waitpid(self._pid, 0)


def _fork(action: Callable[[], None]) -> int:
    """Call `action` in a child process, which then exits. Returns the child's number."""
    sys.stdout.flush()
    sys.stderr.flush()
    if pid := os.fork():
        return pid
    try:
        action()
    except SystemExit as error:
        print(error, file=sys.stderr)
    except BaseException:
        traceback.print_exc()
    finally:
        with suppress(OSError):
            sys.stdout.flush()
        os._exit(0)


def _serve(requests: socket.socket, other_end: socket.socket) -> None:
    """Fork a job for each connection that is sent, until the run closes its end or dies."""
    other_end.close()
    on_interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the jobs.
    threadpool_limits(1)
    gc.freeze()  # A search for garbage would copy every page that the jobs share.

    def job() -> None:
        requests.close()
        signal.signal(signal.SIGINT, on_interrupt)
        # The descriptor stays open until the exit, by when any error has reached the log.
        _do_job(Connection(os.dup(received[0])))

    while received := socket.recv_fds(requests, 1, 1)[1]:
        _fork(job)
        os.close(received[0])
        _collect_children(os.WNOHANG)
    _collect_children(0)


def _collect_children(options: int) -> None:
    with suppress(ChildProcessError):
        while os.waitpid(-1, options)[0]:
            pass


def _do_job(run: Connection) -> None:
    sys.argv, log, folder, environment = run.recv()
    os.chdir(folder)
    os.environ.update(environment)
    sys.stderr = Path(log).open("a", buffering=1, encoding="utf-8")  # noqa: SIM115
    os.dup2(sys.stderr.fileno(), 2)
    with suppress(OSError):
        Path("/proc/self/comm").write_text(sys.argv[-3])  # `top` then shows the rule.
    gc.set_threshold(GC_THRESHOLD)
    job_main()
    run.send(True)
