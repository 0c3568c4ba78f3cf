"""/docs in real Chromium, with every other host blocked."""

from playwright.sync_api import expect

from tests.servers import Server


def test_execute_succeeds_on_every_example_from_top_to_bottom(browser, tmp_path):
    with Server(tmp_path) as server, browser.new_page() as page:
        faults = []
        page.on("pageerror", faults.append)
        page.on("console", lambda message: faults.append(message.text))
        page.route(lambda url: not url.startswith((server.url, "blob:")), lambda route: route.abort())
        page.goto(f"{server.url}/docs")
        paths = server.client.get("/openapi.json").json()["paths"]
        expect(page.locator(".opblock")).to_have_count(sum(map(len, paths.values())))
        for block in page.locator(".opblock").all():
            method = block.locator(".opblock-summary-method").inner_text()
            path = block.locator(".opblock-summary-path").get_attribute("data-path")
            block.locator(".opblock-summary-control").dispatch_event("click")
            expect(execute := block.get_by_role("button", name="Execute")).to_be_visible()
            if method == "DELETE":
                expect(block.locator("[data-param-in=path] input")).to_be_empty()
            else:
                execute.click()
                status = block.locator(".live-responses-table .response .response-col_status")
                expect(status, f"{method} {path}").to_have_text(min(paths[path][method.lower()]["responses"]))
            block.locator(".opblock-summary-control").dispatch_event("click")
        assert faults == []
