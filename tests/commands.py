"""Running the `ffas` command in the test's own process."""

import json

from click.testing import CliRunner

from ffas_fast.cli import main


def run_ffas(command_line, *arguments):
    """`command_line` is split at spaces. Each of `arguments`, which may be a path, is passed whole."""
    return CliRunner().invoke(main, [*command_line.split(), *map(str, arguments)], catch_exceptions=False)


def run_ffas_json(command_line, *arguments, status=0):
    """The parsed output under `--json`, after asserting the exit status."""
    result = run_ffas(command_line, *arguments, "--json")
    assert result.exit_code == status, result.output
    return json.loads(result.stdout)
