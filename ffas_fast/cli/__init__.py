"""The `ffas` command: arguments in, rendered reports out.

Each subcommand is the `command` of the module with its name, which is imported only when it is needed. Those
modules import their jobs inside the command, so that `--help` loads neither NumPy nor Numba.
"""

import atexit
import gc
import importlib
import io
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import click

from ffas_fast import __version__, kernels
from ffas_fast.cli.messages import replace_parameters_with_flags
from ffas_fast.errors import FfasError
from ffas_fast.jobs.reports.render import escape_control_characters

COMMANDS = (
    "score",
    "compare",
    "benchmark",
    "leaderboard",
    "summarize",
    "audio",
    "transcribe",
    "simulate",
    "demo",
    "warmup",
)
_INTERRUPTED = 130
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


class _BadInput(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return importlib.import_module(f"{__name__}.{cmd_name}").command if cmd_name in COMMANDS else None

    def main(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().main(*args, **kwargs)
        except MemoryError:
            message = "out of memory; use fewer threads or shorter files, or a machine with more memory"
        except OSError as error:
            message = str(error) if error.filename else error.strerror or str(error)
            _drop_unwritable_output()
        with suppress(OSError):
            click.echo(f"Error: {escape_control_characters(message)}", err=True)
        sys.exit(_BadInput.exit_code)

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # a name that the locale cannot spell
        try:
            with _unwind_on_sigterm():
                return super().invoke(ctx)
        except FfasError as error:
            command = self.get_command(ctx, ctx.invoked_subcommand or "") or self
            raise _BadInput(escape_control_characters(replace_parameters_with_flags(str(error), command))) from None
        except KeyboardInterrupt:
            ctx.exit(_INTERRUPTED)  # click's own status, 1, means here that some items failed


class _Terminated(BaseException):
    pass


@contextmanager
def _unwind_on_sigterm() -> Iterator[None]:
    """SIGTERM, which job schedulers send, still ends the process, but only after `finally` blocks have run."""
    if signal.getsignal(signal.SIGTERM) != signal.SIG_DFL or threading.current_thread() != threading.main_thread():
        yield
        return
    received_signals = []

    def handle_sigterm(number: int, _: object) -> None:
        received_signals.append(number)
        if len(received_signals) == 1:
            raise _Terminated

    signal.signal(signal.SIGTERM, handle_sigterm)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if received_signals:
            signal.raise_signal(signal.SIGTERM)


def _drop_unwritable_output() -> None:
    """Python would try to flush it again at exit, and change the status to 120."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="ffas_fast")
def main() -> None:
    """Fast, exact scoring of speech systems.

    Exit status: 0 done; 1 done, but some items failed; 2 bad input, or no memory or disk space; 3 a gate failed.
    """
    # Imports and transcripts make millions of objects and no garbage, so searching them is wasted time.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(_skip_final_collection)
    # After NumPy's import, idle BLAS threads would spin for a tenth of a second on the cores that we need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    kernels.compile_listeners[:] = [_announce_compiling] if sys.stderr.isatty() else []


def _skip_final_collection() -> None:
    """It is a large part of a small job's time. But Triton's bindings report what is not collected as leaked."""
    if "triton" not in sys.modules:
        gc.freeze()


def _announce_compiling() -> None:
    kernels.compile_listeners.clear()
    click.echo("Compiling for this machine. That takes some seconds, and happens only once.", err=True)
