"""The `chillwatch-tools` command."""

import os
from typing import Any

import click

from chillwatch.cli import CommandPackage
from chillwatch_tools import commands


class _Tools(CommandPackage):
    def invoke(self, ctx: click.Context) -> Any:
        # The matrices are small, and further threads would only spin.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        try:
            return super().invoke(ctx)
        except ModuleNotFoundError as error:
            extra = "train" if error.name in ("keras", "tensorflow") else "tools"
            raise click.UsageError(
                f"this command needs {error.name}: in the checkout, run pip install '.[{extra}]'"
            ) from None


main = _Tools(
    commands,
    "Workstation tools: judge logs, train models, simulate and report.",
    {
        "Judge a trend log": "columns replay report baseline",
        "Try it without a chiller": "demo simulate",
        "Models and benchmarks": "train convert fbl evaluate bench",
    },
)
