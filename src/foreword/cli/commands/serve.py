from typing import Any

from foreword.cli.flags import Device, ModelPaths, with_flags
from foreword.errors import require_extra
from foreword.web.settings import ServeSettings


@with_flags(ServeSettings)
def run(models: ModelPaths, device: Device = None, **options: Any) -> None:
    """Open a page and a JSON API for models, until Ctrl-C."""
    for module in ("fastapi", "uvicorn"):
        require_extra("web", module, "foreword serve")
    from foreword.web.server import serve

    serve(models, ServeSettings.pick(options), device)
