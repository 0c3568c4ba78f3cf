"""The web page, in real Chromium, against a real server."""

import json
import os
import re
import subprocess

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.servers import Server

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def tab(browser):
    """A blank tab that fails the test on a script error or a breach of the content security policy."""
    faults = []
    with browser.new_context(viewport={"width": 1400, "height": 900}) as context:
        tab = context.new_page()
        tab.on("pageerror", faults.append)
        tab.on("console", lambda message: "status of 4" in message.text or faults.append(message.text))
        yield tab
    assert faults == []


@pytest.fixture
def page(tab, server):
    tab.goto(server.url)
    return tab


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def open_id(page):
    return page.locator(".open[aria-current=true]").get_attribute("value")


def train(page):
    button(page, "Train").click()
    expect(page.locator("#badge")).to_contain_text("Stored")
    return open_id(page)


def train_example(page, title):
    button(page, title).click()
    return train(page)


def choose(page, text, target, name="table.csv"):
    page.set_input_files("#file", {"name": name, "mimeType": "text/csv", "buffer": text.encode()})
    page.get_by_label("Column to predict").select_option(target)


def wide_csv(header="id,age,spend,visits,plan,left", plans=("basic", "plus"), labels=("no", "yes")):
    rng = np.random.default_rng(0)
    age, spend, visits = rng.normal(size=(3, 300))
    plan = rng.integers(2, size=300)
    left = 2 * age + 2 * spend + 0.5 * visits + 2 * plan - 1 > rng.logistic(size=300)
    rows = zip(range(300), age, spend, visits, np.take(plans, plan), np.take(labels, left), strict=True)
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)])


def matrix(page):
    return [int(text) for text in page.locator(".matrix td").all_inner_texts()]


def contour(page):
    return page.locator("#plot .contour").first


def stored_ids(client):
    return {model["model_id"] for model in client.get("/models", params={"limit": 1000}).json()["models"]}


@pytest.mark.parametrize("title", ["Circle", "Moons", "Three spirals"])
def test_an_example_shows_its_boundary_and_the_servers_report(page, client, title):
    model_id = train_example(page, title)
    model = client.get(f"/models/{model_id}").json()
    validation = model["metrics"]["validation"]
    assert validation["accuracy"] > 0.9
    expect(contour(page)).to_be_visible()
    drawn = page.locator("#plot .points").evaluate_all(
        "paths => paths.map((path) => [path.getAttribute('fill'), path.getAttribute('d')])"
    )
    assert sum(shapes.count("M") for _, shapes in drawn) == 360
    on_top = drawn[-len(model["classes"]) :]  # a few rows of each class, not all of one
    assert len({colour for colour, _ in on_top}) == len(on_top) < len(drawn) / 10
    listed = f"{model['target']} · degree {model['options']['degree']} · {validation['accuracy']:.1%}"
    expect(page.get_by_title(model_id)).to_contain_text(listed)
    expect(page.locator("#scores")).to_contain_text(f"{validation['accuracy']:.1%}")
    expect(page.locator("#scores")).to_contain_text(f"Baseline{model['metrics']['baseline']['log_loss']:.3f}")
    expect(page.locator("#search .candidate")).to_have_count(len(model["candidates"]))
    expect(page.locator("#importance")).to_contain_text(f"{model['importance'][0]['importance']:.1%}")
    terms = client.get(f"/models/{model_id}/coefficients").json()["terms"]
    expect(page.locator("#coefficients tbody th")).to_have_text([term["term"] for term in terms])
    assert matrix(page) == np.ravel(validation["confusion_matrix"]).tolist()


def test_the_sliders_underfit_and_overfit_and_store_nothing_until_asked(page, client):
    train_example(page, "Moons")
    before = stored_ids(client)

    def losses(degree, penalty):
        page.get_by_label("Penalty", exact=True).fill(str(penalty))
        page.get_by_label("Degree", exact=True).fill(str(degree))
        expect(page.locator("#badge")).to_have_text(f"Preview, not stored · degree {degree}")
        expect(page.locator("#search .previewed")).to_be_visible()
        return [float(text) for text in page.locator("#scores .bars").last.inner_text().split()[1:4:2]]

    (underfit, _), (fit, _), (overfit, overfit_training) = losses(1, 0), losses(3, -2), losses(12, -6)
    assert overfit_training < fit < min(underfit, overfit)
    assert stored_ids(client) == before
    expect(button(page, "Predict")).to_be_disabled()

    button(page, "Store this model").click()
    expect(page.locator("#badge")).to_have_text("Stored · degree 12")
    assert stored_ids(client) - before == {open_id(page)}
    assert client.get(f"/models/{open_id(page)}").json()["options"]["C"] == 1e6


def test_the_threshold_moves_the_matrix_and_the_line(page):
    train_example(page, "Moons")
    line, (_, false_alarms, misses, _) = contour(page).get_attribute("points"), matrix(page)
    for _ in range(8):
        page.get_by_label("Threshold for “upper”").press("PageUp")
    expect(contour(page)).not_to_have_attribute("points", line)
    assert matrix(page)[1] < false_alarms
    assert matrix(page)[2] > misses


def test_a_wide_model_takes_other_axes_and_held_values(page):
    choose(page, wide_csv(), "left")
    train(page)
    expect(page.locator("#warnings")).to_contain_text("Column “id” was left out")
    expect(page.locator("#plot .title")).to_have_text(["age", "spend"])
    page.get_by_label("Vertical axis").select_option("visits")
    expect(page.locator("#plot .title")).to_have_text(["age", "visits"])
    page.get_by_label("Vertical axis").select_option("age")
    expect(page.locator("#plot .title")).to_have_text(["visits", "age"])
    line = contour(page).get_attribute("points")
    page.get_by_text("Held values").click()
    page.locator("#held").get_by_label("spend").fill("1")
    with page.expect_response("**/boundary") as asked:
        page.keyboard.press("Tab")
    assert asked.value.json()["fixed"]["spend"] == 1
    expect(page.locator("summary")).to_contain_text("spend = 1,")
    expect(contour(page)).not_to_have_attribute("points", line)


def test_a_row_gets_the_servers_answer(page, client):
    choose(page, wide_csv(), "left")
    model_id = train(page)
    row = {"age": 0.4, "spend": None, "visits": -1, "plan": "plus"}
    for name in ("age", "spend", "visits"):
        page.locator("#row").get_by_label(name).fill(str(row[name] or ""))
    page.locator("#row").get_by_label("plan").select_option("plus")
    button(page, "Predict").click()
    (expected,) = client.post("/predict_proba", json={"model_id": model_id, "X": [row]}).json()[
        "probabilities"
    ]
    expect(page.locator("#answer")).to_contain_text(f"yespredictedyes{expected[1]:.1%}no{expected[0]:.1%}")


def test_the_row_to_try_starts_missing_where_most_rows_are(page):
    choose(page, wide_csv(plans=("", "plus")).replace("plus,no", ",no"), "left")
    train(page)
    expect(page.locator("#row").get_by_label("plan")).to_have_value("")


def test_one_number_gives_a_curve_and_none_gives_a_note(page):
    choose(page, "dose,ill\n" + "".join(f"{dose},{dose + dose % 7 > 25}\n" for dose in range(50)), "ill")
    train(page)
    expect(page.locator("#plot .title")).to_have_text(["dose", "Probability of “true”"])
    expect(page.locator("#plot .curve")).to_have_count(1)
    choose(page, "colour,sold\n" + "red,1\nred,1\nred,0\nblue,0\n" * 10, "sold")
    button(page, "Train").click()
    expect(page.get_by_text("no numeric column")).to_be_visible()
    page.get_by_label("Penalty", exact=True).fill("2")
    expect(page.locator("#badge")).to_contain_text("Preview")


def test_users_text_stays_text_on_the_page_and_in_the_curl_commands(page, tmp_path):
    target, name = "@it's $(left); <b>", "my 'rows'; $x.csv"
    choose(
        page,
        wide_csv(f"id,{MARKUP},__proto__,visits,plan,{target}", ("<i>", "'"), ("<u>", MARKUP)),
        target,
        name,
    )
    model_id = train(page)
    button(page, "Predict").click()
    for part in ("#plot", "#legend", "#confusion", "#importance", "#coefficients", "#row", "#answer"):
        expect(page.locator(part)).to_contain_text(MARKUP)
    expect(page.locator("main :is(img, b, i, u)")).to_have_count(0)

    with page.expect_download() as download:
        button(page, "Download the file").click()
    download.value.save_as(tmp_path / name)
    trained, predicted = (
        json.loads(
            subprocess.run(["sh", "-c", command], cwd=tmp_path, capture_output=True, check=True).stdout
        )
        for command in page.locator("#curl").inner_text().split("\n\n")
    )
    assert (trained["target"], predicted["model_id"]) == (target, model_id)


def test_a_dropped_file_that_cannot_train_shows_the_servers_sentence(page):
    files = page.evaluate_handle(
        """() => {
            const transfer = new DataTransfer();
            transfer.items.add(new File(["a,b\\n1,x\\n2,x\\n3,x\\n"], "same.csv"));
            return transfer;
        }"""
    )
    page.dispatch_event("#drop", "drop", {"dataTransfer": files})
    page.get_by_label("Column to predict").select_option("b")
    button(page, "Train").click()
    expect(page.get_by_role("alert")).to_contain_text("only one class")
    expect(page.get_by_role("progressbar")).to_be_hidden()


def test_stored_models_are_opened_named_and_deleted(page, client):
    body = {"X": [[0, 1], [1, 0], [2, 3], [3, 1]], "y": [0, 0, 1, 1], "degree": 1, "C": 1}
    model_id = client.post("/train", json=body).json()["model_id"]
    page.reload()
    page.on("dialog", lambda question: question.accept())
    page.get_by_title(model_id).click()
    expect(contour(page)).to_be_visible()
    with page.expect_download() as download:
        button(page, "Download as PNG").click()
    assert download.value.path().read_bytes().startswith(b"\x89PNG")

    page.get_by_label("Alias for the open model").fill("from-the-page")
    page.keyboard.press("Enter")
    alias = button(page, "Delete alias from-the-page")
    expect(alias).to_be_visible()
    assert client.get("/models/from-the-page").json()["model_id"] == model_id
    button(page, f"Delete model {model_id}").click()
    expect(page.get_by_role("alert")).to_contain_text("from-the-page")

    alias.click()
    expect(alias).to_be_hidden()
    button(page, f"Delete model {model_id}").click()
    expect(page.locator("#welcome")).to_be_visible()
    assert model_id not in stored_ids(client)


def test_the_keyboard_alone_trains_and_previews(page):
    def tab_to(locator):
        for _ in range(30):
            page.keyboard.press("Tab")
            if locator.evaluate("node => node === document.activeElement"):
                return
        pytest.fail(f"Tab never reaches {locator}")

    tab_to(button(page, "Circle"))
    page.keyboard.press("Enter")
    expect(button(page, "Train")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("#badge")).to_contain_text("Stored")
    tab_to(page.get_by_label("Degree", exact=True))
    page.keyboard.press("Home")
    expect(page.locator("#badge")).to_have_text("Preview, not stored · degree 1")


def test_nothing_spills_off_a_phone_and_nothing_comes_from_elsewhere(tab, server):
    asked = []
    tab.on("request", lambda request: asked.append(request.url))
    tab.set_viewport_size({"width": 340, "height": 640})
    assert "default-src 'none'" in tab.goto(server.url).headers["content-security-policy"]
    choose(
        tab, wide_csv(f"id,{'a' * 200},spend,visits,plan,left", labels=("no", "y" * 200)), "left", "f" * 200
    )
    train(tab)
    expect(contour(tab)).to_be_visible()
    assert tab.evaluate("document.documentElement.scrollWidth") == 340
    assert all(url.startswith(server.url) for url in asked)


def test_colours_follow_the_systems_scheme(page):
    def brightness(scheme):
        page.emulate_media(color_scheme=scheme)
        style = page.evaluate(
            "({ color, backgroundColor } = getComputedStyle(document.body), [color, backgroundColor])"
        )
        return [int(re.search(r"\d+", colour)[0]) for colour in style]

    (light_ink, light_page), (dark_ink, dark_page) = brightness("light"), brightness("dark")
    assert max(light_ink, dark_page) < 50 < 200 < min(light_page, dark_ink)


def test_a_server_with_a_key_asks_for_it(tab, tmp_path):
    key = os.urandom(16).hex()
    with Server(tmp_path, api_key=key) as server:
        late = []
        tab.route("**/aliases", lambda route: late.append(route), times=1)
        with tab.expect_request("**/aliases"):
            tab.goto(server.url)
        for attempt in ("wrong", key):
            expect(tab.get_by_role("dialog")).to_be_visible()
            tab.get_by_label("Key", exact=True).fill(attempt)
            with tab.expect_response("**/aliases"), tab.expect_response("**/models?*"):
                tab.keyboard.press("Enter")
        with tab.expect_response(lambda response: response.status == 401):
            late[0].continue_()  # sent with no key, so its refusal must not bring the dialog back
        train_example(tab, "Circle")
        expect(tab.locator("#curl")).to_contain_text("Bearer $POLYLOGIT_API_KEY")
        assert key not in tab.content()


def test_a_long_training_shows_progress_and_can_be_cancelled(page, client):
    endless = "solver=gradient_descent&learning_rate=1e-9&max_iter=1000000000&tol=0&degree=2&C=1"
    page.route("**/jobs", lambda route: route.continue_(url=f"{route.request.url}?{endless}"))
    button(page, "Circle").click()
    with page.expect_response(lambda response: response.status == 202) as started:
        button(page, "Train").click()
    expect(page.get_by_role("progressbar")).to_be_visible()
    button(page, "Cancel").click()
    expect(page.get_by_role("progressbar")).to_be_hidden()
    assert client.get(f"/jobs/{started.value.json()['job_id']}").json()["status"] == "cancelled"
    expect(page.get_by_role("alert")).to_be_hidden()
