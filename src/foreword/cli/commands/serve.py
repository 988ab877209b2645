from collections.abc import Sequence
from typing import Any

import click

from foreword.cli import flags
from foreword.errors import require_extra
from foreword.web.settings import ServeSettings


@click.command()
@flags.model_paths
@flags.device_option
@flags.precision_option
@flags.of(ServeSettings)
def run(models: Sequence[str], device: str | None, precision: str | None, **options: Any) -> None:
    """Open a page and a JSON API for models, until Ctrl-C."""
    for module in ("fastapi", "uvicorn", "httptools"):
        require_extra("web", module, "foreword serve")
    from foreword.web.server import serve

    serve(models, ServeSettings.pick(options), device, precision)
