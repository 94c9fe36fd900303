"""Uses the dashboard in headless Chromium. tests/server/dashboard/browser.rs sets up its servers."""

import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from playwright.sync_api import Browser, Locator, Page, expect, sync_playwright

DESKTOP = {"viewport": {"width": 1200, "height": 1066}, "device_scale_factor": 1.25}
PHONE = {
    "viewport": {"width": 390, "height": 844},
    "device_scale_factor": 2,
    "is_mobile": True,
    "has_touch": True,
}


@contextmanager
def tab(browser: Browser, **options: Any) -> Iterator[Page]:
    """Fails on any error in the console, which is where a breach of the content security policy goes."""
    errors: list[str] = []
    page = browser.new_page(locale="en-GB", **options)
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("console", lambda message: errors.append(message.text) if message.type == "error" else None)
    yield page
    page.close()
    # The browser also logs each refusal, and some are asked for.
    assert all(re.search("status of (400|401|413)", error) for error in errors), errors


def button(within: Page | Locator, name: str) -> Locator:
    return within.get_by_role("button", name=name, exact=True)


def meanwhile(page: Page, method: str, path: str, body: dict[str, Any]) -> None:
    """Changes something behind the page's back."""
    url = f"{page.url.rsplit('/', 1)[0]}/{path}"
    response = page.request.fetch(url, method=method, data=body, headers={"x-wakeloop": "1"})
    assert response.ok, response.text()


def log_in(page: Page, url: str, token: str) -> None:
    page.goto(f"{url}/login#token={token}")
    expect(page.get_by_role("heading", name="Overview")).to_be_visible()
    assert token not in str(page.context.new_cdp_session(page).send("Page.getNavigationHistory"))


def keep_goals(page: Page) -> None:
    page.get_by_text("Add a goal").click()
    form = page.locator("#add-goal")
    form.get_by_label("Title").fill("x" * 600)
    form.get_by_label("Objective").fill("Refund <b>late</b> orders")
    button(form, "Add goal").click()
    expect(page.get_by_role("alert")).to_contain_text("the goal's title")
    form.get_by_label("Title").fill("Refunds")
    button(form, "Add goal").click()

    # A refresh leaves an open form, its text and the caret alone, and saving it undoes no other change.
    goal = page.locator("#goals article")
    goal.get_by_text("Edit").click()
    goal.get_by_label("Objective").focus()
    page.keyboard.press("Control+End")
    page.keyboard.type(", and say")
    meanwhile(
        page, "PATCH", "v1/agents/shop/entities/orders/goals/Refunds", {"scratchpad": "Written meanwhile."}
    )
    expect(goal.locator(".scratchpad")).to_have_text("Written meanwhile.")
    page.keyboard.type(" sorry.")
    button(goal, "Save").click()
    expect(goal.locator("p").first).to_have_text("Refund <b>late</b> orders, and say sorry.")

    page.get_by_text("Add a goal").click()
    form.get_by_label("Title").fill("Refunds")
    form.get_by_label("Objective").fill("Something else")
    button(form, "Add goal").click()
    expect(page.get_by_role("alert")).to_contain_text("has this title already")
    button(form, "Cancel").click()
    button(goal, "Complete").click()
    expect(page.get_by_text("No open goals")).to_be_visible()


def keep_follow_ups(page: Page) -> None:
    form, listed = page.locator("#add-follow-up"), page.locator("#follow-ups article")
    for count, promise in enumerate(["Call the bank", "Drop this"], 1):
        form.get_by_text("Add a follow-up").click()
        form.get_by_label("Promise").fill(promise)
        form.get_by_label("Due").fill("2040-01-02T09:30")
        button(form, "Add follow-up").click()
        expect(listed).to_have_count(count)
    button(listed.last, "Close").click()
    expect(listed).to_have_count(1)
    listed.get_by_text("Edit").click()
    expect(listed.get_by_label("Due")).to_have_value("2040-01-02T09:30")
    listed.get_by_label("Promise").fill("Call the bank again")
    button(listed, "Save").click()
    expect(listed.locator("> .text")).to_have_text(["Call the bank again"])


def watch_a_wake(page: Page) -> None:
    button(page, "Wake now").click()
    page.get_by_role("link", name="Watch wake 1").click()
    expect(page.get_by_text("Looking at the orders.")).to_be_visible()
    expect(page.locator("h1 + .state")).to_have_text("Underway")
    page.get_by_text("What the agent was told").click()
    meanwhile(page, "POST", "v1/agents/shop/entities/orders/signals", {"kind": "go on", "payload": {}})
    expect(page.get_by_role("heading", name="Receipt")).to_be_visible()
    expect(page.locator("#report .code")).to_contain_text("orders")
    expect(page.locator("#report .code")).to_be_visible()


def decide(page: Page) -> None:
    page.get_by_role("link", name="Overview").click()
    requests = page.locator(".need")
    expect(requests).to_have_count(5)
    page.get_by_label("Your answer").fill("The main one")

    # The next approval comes up under the pointer. A click at that very moment must do nothing.
    requests.first.get_by_label("Reason for denying").fill("On second thoughts, yes")
    button(requests.first, "Approve").evaluate("""(approve) => {
        const { x, y } = approve.getBoundingClientRect();
        new MutationObserver((_, observer) => {
            if (approve.isConnected) return;
            observer.disconnect();
            document.elementFromPoint(x + 10, y + 10).click();
        }).observe(document.getElementById("needs"), { childList: true });
    }""")
    button(requests.first, "Approve").click()
    expect(page.get_by_role("alert")).to_contain_text("has just moved")
    expect(requests).to_have_count(4)
    requests.first.get_by_label("Reason for denying").fill("Not this one")
    button(requests.first, "Deny").click()
    expect(requests).to_have_count(3)
    button(requests.first, "Deny").click()
    expect(requests).to_have_count(2)
    button(page, "Answer").click()
    expect(requests).to_have_count(1)
    button(page, "It happened").click()
    expect(page.get_by_text("Nothing needs a person")).to_be_visible()


def control(page: Page) -> None:
    page.on("dialog", lambda dialog: dialog.accept())
    for verb, state in [("Pause", "Paused"), ("Unpause", "Asleep"), ("Stop", "Stopped"), ("Start", "Asleep")]:
        button(page, verb).click()
        expect(page.locator("h1 + .state")).to_have_text(state)


def work(browser: Browser, url: str, token: str) -> None:
    with tab(browser, timezone_id="Asia/Tokyo", viewport={"width": 1200, "height": 1600}) as page:
        log_in(page, url, token)
        page.get_by_role("link", name="orders").click()
        control(page)
        entity = page.url
        keep_goals(page)
        keep_follow_ups(page)
        watch_a_wake(page)
        decide(page)
        page.goto(f"{url}/wake?agent=shop&entity=orders&number=1")
        expect(page.get_by_text("and run as action")).to_be_visible()

        button(page, "Log out").click()
        page.wait_for_url("**/login")
        page.goto(entity)
        page.get_by_label("Token").fill("wrong")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("no such token")
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
        page.wait_for_url(entity)


def picture(page: Page, folder: str, name: str) -> None:
    page.wait_for_load_state()
    width = page.evaluate("document.documentElement.scrollWidth")
    assert page.viewport_size and width <= page.viewport_size["width"], f"{name} is {width} wide"
    if name == "entity-desktop":
        page.screenshot(path=f"{folder}/dashboard.png")
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        page.screenshot(path=f"{folder}/{name}-{scheme}.png", full_page=True, scale="css")


def watch_a_run(browser: Browser, url: str, token: str, folder: str) -> None:
    with tab(browser, **DESKTOP) as page:
        log_in(page, url, token)
        meanwhile(page, "POST", "v1/agents/helper/runs", {"task": "How is db-1?"})
        expect(page.get_by_role("link", name="How is db-1?")).to_be_visible()
        picture(page, folder, "runs-desktop")
        page.get_by_role("link", name="How is db-1?").click()
        expect(page.locator(".phase")).to_have_text("Verify")
        meanwhile(page, "PUT", "v1/agents/gate/entities/open", {})
        expect(page.locator("h1 + .state")).to_have_text("Answered")
        expect(page.locator("#claims-1 .tag")).to_have_text(["Entailed", "Contradicted", "Unsupported"])
        picture(page, folder, "run-desktop")
        page.set_viewport_size({"width": 390, "height": 844})
        picture(page, folder, "run-phone")


def look(browser: Browser, url: str, token: str, folder: str) -> None:
    for screen, options in [("desktop", DESKTOP), ("phone", PHONE)]:
        with tab(browser, timezone_id="UTC", **options) as page:
            page.goto(url)
            picture(page, folder, f"login-{screen}")
            log_in(page, url, token)
            picture(page, folder, f"overview-{screen}")
            page.get_by_role("link", name="acme/api", exact=True).click()
            picture(page, folder, f"entity-{screen}")
            page.locator(".need .when").click()
            picture(page, folder, f"wake-{screen}")


def together(browser: Browser, url: str, token: str, folder: str) -> None:
    def pictures(name: str) -> None:
        for screen, options in [("phone", PHONE), ("desktop", DESKTOP)]:
            page.set_viewport_size(options["viewport"])
            picture(page, folder, f"{name}-{screen}")

    with tab(browser, **DESKTOP) as page:
        log_in(page, url, token)
        page.goto(f"{url}/wake?agent=office&entity=news&number=1")
        expect(page.locator(".posted", has=page.locator(".bad"))).to_contain_text("no-pings")
        pictures("team")
        page.goto(f"{url}/entity?agent=office&id=travel")
        page.get_by_role("link", name="Artifacts").click()
        pictures("artifacts")
        page.get_by_role("link", name="answer/march").click()
        expect(page.locator("#drawing rect")).to_have_count(4)
        pictures("provenance")
        page.locator("#drawing a", has_text="expense/taxi").click()
        page.get_by_role("link", name="What rests on it").click()
        expect(page.locator("#drawing rect")).to_have_count(3)
        page.get_by_role("link", name="Versions").click()
        expect(page.locator("del")).to_have_text("40")
        pictures("versions")


def main() -> None:
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "chromium is not on PATH"
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=["--disable-background-networking"]
        )
        scenes = {"work": work, "run": watch_a_run, "look": look, "together": together}
        scenes[sys.argv[1]](browser, *sys.argv[2:])


if __name__ == "__main__":
    main()
