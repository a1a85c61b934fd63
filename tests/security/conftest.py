from tests.api.conftest import admin, operator, root  # noqa: F401
