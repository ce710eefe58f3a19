"""Each browser starts once, for all the tests that use it."""

import shutil
from contextlib import ExitStack
from functools import cache

import pytest

from tests.reports.browser import Tab
from tests.reports.drivers import Chromium, Firefox


@pytest.fixture(scope="package")
def start(tmp_path_factory):
    with ExitStack() as running:

        @cache
        def started(kind):
            if shutil.which(kind.PROGRAM) is None:
                pytest.skip(f"{kind.PROGRAM} is not installed")
            return running.enter_context(kind.started(tmp_path_factory.mktemp("profile")))

        yield started


@pytest.fixture(params=[Chromium, Firefox], ids=["chromium", "firefox"])
def driver(request, start):
    return start(request.param)


@pytest.fixture(params=[1280, 390])
def tab(request, driver):
    tab = Tab(driver, request.param)
    yield tab
    assert driver.complaints == []
