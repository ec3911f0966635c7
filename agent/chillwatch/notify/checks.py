"""What `check` and `notify --test` try of the URLs."""

import os
from collections.abc import Iterator
from importlib.util import find_spec
from typing import TYPE_CHECKING, Literal

from chillwatch.config import Config
from chillwatch.core.errors import InputError
from chillwatch.views.wording import counted

if TYPE_CHECKING:
    from chillwatch.notify.endpoints import Endpoint

NEEDS_EXTRA = "notify needs an extra: in the checkout, run pip install '.[notify]'"


def checked_endpoints(config: Config) -> list["Endpoint"]:
    """Stricter than the service, which must not fall silent because one chiller was removed."""
    from chillwatch.notify.endpoints import load_endpoints, unknown_chillers

    endpoints = load_endpoints(config.notify)
    if mistakes := "\n".join(unknown_chillers(config, endpoints)):
        raise InputError(mistakes)
    return endpoints


def notify_findings(config: Config) -> Iterator[tuple[Literal["ok", "note"], str, str]]:
    """Nothing is sent. A mistake in the file raises InputError."""
    settings = config.notify
    if not (settings.urls_file or settings.urls_credential):
        return
    if not find_spec("apprise"):
        yield "note", "notify", f"not tried: {NEEDS_EXTRA}"
    elif settings.urls_credential and "CREDENTIALS_DIRECTORY" not in os.environ:
        yield "note", "notify", "not tried: only the service is given its credential"
    else:
        recipients = counted(len(checked_endpoints(config)), "recipient")
        yield "ok", "notify", f"{recipients}; `chillwatch notify --test` sends each a message"
