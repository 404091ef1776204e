from tests.support.settings import desk  # noqa: F401
