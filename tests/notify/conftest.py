from contextlib import ExitStack

import pytest

from tests.support.gateway import site  # noqa: F401


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack
