"""The `backend` fixture. ACL_GEN_BACKENDS=numpy,neon narrows it; one that is missing fails, never skips."""

import os

import pytest

from acl_gen import generator

NAMES = os.environ.get("ACL_GEN_BACKENDS", "").replace(",", " ").split() or generator.BACKENDS


def pytest_addoption(parser):
    parser.addoption(
        "--refresh-golden", action="store_true", help="rewrite the output in golden cases and the manual"
    )


@pytest.fixture(scope="session", params=NAMES)
def backend(request):
    return generator.backend(request.param)
