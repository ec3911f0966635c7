from tests.support.gateway import site  # noqa: F401
