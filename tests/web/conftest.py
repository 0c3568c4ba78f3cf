"""A tab of real Chromium, on the page of a real server."""

import pytest

from tests.web.tables import customers_csv


@pytest.fixture
def tab(browser):
    """A blank tab that fails the test on a script error or a breach of the content security policy."""
    faults = []
    with browser.new_context(viewport={"width": 1400, "height": 900}) as context:
        tab = context.new_page()
        tab.on("pageerror", faults.append)
        tab.on(
            "console",
            lambda message: _is_expected(message.text) or faults.append((message.text, message.location)),
        )
        yield tab
    assert faults == []


def _is_expected(logged):
    """Chromium logs every refusal and every lost connection, which tests bring about on purpose."""
    return "status of 4" in logged or "net::ERR_" in logged


@pytest.fixture
def page(tab, server):
    tab.goto(server.url)
    return tab


@pytest.fixture(scope="session")
def store_model(client):
    """`store_model(text, **options)` trains through the API and gives the report."""

    def store(text=None, name="customers.csv", **options):
        options = {"target": "left", "degree": 1, "C": 1, **options}
        reply = client.post("/train", data=options, files={"file": (name, text or customers_csv())})
        return reply.raise_for_status().json()

    return store


@pytest.fixture
def opened(tab, server, store_model):
    """`opened(text, **options)` stores a model and opens the page at it, with no rows."""

    def open_model(text=None, **options):
        report = store_model(text, **options)
        tab.goto(f"{server.url}/#{report['model_id']}")
        tab.locator("#badge").wait_for()
        return report

    return open_model
