from tests.support.config_files import config_files  # noqa: F401
