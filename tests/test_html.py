"""The report in a real browser."""

import os
import shutil

import pytest
from builders import container, deployment, node, pod

import moorage

HOSTILE = "</script><img src=x onerror=alert(1)>"
CLUSTER = [
    node("small", "2", zone="a"),
    node("gpu", "8", zone="b", taints=["gpu=yes:NoSchedule"]),
    deployment("web", 2),
    pod("big", "3"),
]


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    path = shutil.which("chromium") or shutil.which("google-chrome")
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def opened(browser, tmp_path):
    page, noise = browser.new_page(), []
    page.on("console", lambda message: noise.append(message.text))
    page.on("pageerror", noise.append)
    page.on("dialog", noise.append)
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or noise.append(request.url))

    def open_result(result):
        (tmp_path / "report.html").write_text(result.to_html(), encoding="utf-8")
        page.goto((tmp_path / "report.html").as_uri())
        return page

    yield open_result
    page.close()
    assert noise == []


def test_search_for_a_pod_and_read_its_blocker_by_keyboard(opened):
    page = opened(moorage.plan(CLUSTER))
    assert "1 problem" in page.inner_text("h1")
    page.keyboard.press("Escape")
    page.keyboard.press("/")
    page.keyboard.type("big")
    page.keyboard.press("Enter")
    assert "tolerate the taint gpu=yes:NoSchedule" in page.inner_text("#pod")
    assert "replayed: 1 pod placed" in page.inner_text("#pod")
    page.focus(".cell")
    page.keyboard.press("ArrowRight")
    assert "the pod does not tolerate the taint" in page.inner_text("#node")


def test_a_placed_pod_shows_scores_and_a_change_its_timeline(opened):
    page = opened(moorage.Cluster([node("a"), node("b"), deployment("web", 2, "1")]).drain("a").uncordon("a").plan())
    page.click("#matches button")
    assert "score" in page.inner_text("#nodes")
    assert "2 → lowest 1 → 2" in page.inner_text("figure")


@pytest.mark.parametrize(
    "ask", [moorage.why, lambda sources: moorage.drill(sources), lambda sources: moorage.capacity(sources)]
)
def test_every_answer_has_a_page(opened, ask):
    assert opened(ask(CLUSTER)).locator(".cell").count() == 2


def test_markup_stays_text_and_env_values_stay_out(opened):
    stored = [
        node(HOSTILE, zone=HOSTILE),
        pod(HOSTILE, containers=[container(requests={"cpu": 9}, env=[{"name": "A", "value": "hunter2"}])]),
    ]
    for obj in stored:
        obj["metadata"] |= {"uid": obj["kind"], "creationTimestamp": "2026-01-01T00:00:00Z"}
    page = opened(moorage.plan(stored))
    assert HOSTILE in page.inner_text("#pod") and HOSTILE in page.inner_text("#nodes")
    assert page.locator("img").count() == 0
    assert "hunter2" not in page.content()
