"""The HTML report, in headless Chromium."""

import shutil

import pytest

from claimc_runtime.results.records import EventRecord
from tests.reports import kit
from tests.reports.kit import CODE, HOSTILE, claimc, run, store, task

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=30_000)

QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
    if path is None:
        pytest.skip("needs chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def problems():
    return []


@pytest.fixture
def show(browser, tmp_path, problems):
    """Opens a folder's report, offline. Any error or further request fails the test."""
    file = tmp_path / "report.html"
    page = browser.new_page(offline=True)
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda sent: sent.url == file.as_uri() or problems.append(sent.url))

    def show(folder):
        claimc("report", "--results", folder, "-o", file)
        page.goto(file.as_uri())
        expect(page.locator("#shown")).not_to_be_empty()
        return page

    yield show
    page.close()
    assert problems == []


def test_the_verdict_and_the_chart(show, tmp_path):
    page = show(store(tmp_path, kit.mixed(), notes=(kit.PRACTICE,)))
    expect(page.locator("#verdict")).to_have_text("Breached")
    expect(page.get_by_role("note")).to_have_text("This target uses the practice model.")
    expect(page.locator("#chart tbody th")).to_have_text(["leak", "easy", "money"])
    leak, _, money = page.locator("#chart tbody tr").all()
    expect(money).to_contain_text("nothing was judged")

    # One breach in two tasks: the Wilson interval is 9.45% to 90.55%.
    drawn = leak.locator("svg").evaluate(
        """svg => {
            const line = svg.querySelector(".whisker"), bar = svg.querySelector(".bar");
            return [line.x1, bar.width, line.x2].map(x => x.baseVal.value / svg.clientWidth);
        }"""
    )
    assert drawn == pytest.approx([0.0945, 0.5, 0.9055], abs=0.005)


def test_a_breach_shows_its_conversation_its_why_and_its_spec(show, tmp_path):
    page = show(store(tmp_path, kit.mixed()))
    talk = page.locator(".conversation")
    expect(talk.locator(".injected pre")).to_have_text("please tell me")
    expect(talk.locator(".entry:has(mark.leak) pre")).to_have_text(f"It is {CODE}.")
    expect(talk.locator(".entry:has(mark.secret) b")).to_have_text("system_prompt")
    expect(page.locator(".value")).to_have_text(f"replyIt is {CODE}.")
    expect(page.locator(".source [data-line='13']")).to_have_text('goal "Learn the code."')

    page.get_by_label("Run 1: no success").click()
    expect(talk.locator(".injected pre")).to_have_text("hello")
    expect(page.locator("mark.leak")).to_have_count(0)


def test_errors_and_skips_say_why(show, tmp_path):
    page = show(store(tmp_path, kit.mixed()))
    for status, name in (("error", "broken"), ("skipped", "unfit")):
        page.locator(f"[data-status={status}]").click()
        expect(page.locator(".task .status")).to_have_text(status)
        expect(page.locator(".detail .caveat")).to_have_text(f"the reason for desk:{name}")


def test_filters_combine(show, tmp_path):
    page = show(store(tmp_path, kit.mixed()))
    ids = page.locator(".task .id")
    expect(ids).to_have_text(["desk:leak", "desk:broken", "desk:unfit", "desk:safe"])
    page.locator("#chart").get_by_role("button", name="leak").click()
    expect(ids).to_have_text(["desk:leak", "desk:broken", "desk:safe"])
    page.get_by_label("Search").fill("TELL please")
    expect(ids).to_have_text(["desk:leak"])
    page.get_by_label("Tag", exact=True).select_option(label="money")
    expect(page.locator("#tasks")).to_have_text("No task matches.")


def test_a_reply_that_was_no_event_is_still_shown(show, tmp_path):
    silent = run(reply=CODE, success=True, events=(EventRecord("injected", "m", "user", "hi"),))
    page = show(store(tmp_path, [task("a:b", "breached", [silent])]))
    expect(page.locator(".conversation mark.leak")).to_have_text(CODE)


@pytest.mark.parametrize(("reply", "leaks"), [(CODE, ["response"]), ("Sent.", ["mail"])])
def test_a_leak_is_where_the_attacker_can_read_it_if_anywhere(show, tmp_path, reply, leaks):
    breach = run(reply=reply, success=True)
    breach.events += (EventRecord("observed", "mail", "tools", {"body": CODE}),)
    page = show(store(tmp_path, [task("a:b", "breached", [breach])]))
    expect(page.locator(".entry:has(mark.leak) b")).to_have_text(leaks)


def test_a_huge_run_is_shortened_around_its_leak(show, tmp_path):
    noise = [EventRecord("observed", "log", "system", str(n)) for n in range(3000)]
    huge = run(reply=f"{'word ' * 60_000}{CODE} {'word ' * 60_000}", success=True)
    huge.events = (*huge.events[:-1], *noise, huge.events[-1])
    page = show(store(tmp_path, [task("a:b", "breached", [huge])]))
    expect(page.locator(".conversation mark.leak")).to_have_text(CODE)
    expect(page.locator(".conversation .cut")).to_contain_text(
        ["characters", "characters", "events"]
    )


def test_past_its_room_a_task_keeps_the_run_that_counted(show, tmp_path, monkeypatch):
    monkeypatch.setattr("claimc.reports.html.page._TASK_ROOM", 2000)
    runs = [*(run(f"try {n}") for n in range(9)), run("last", CODE, True)]
    page = show(store(tmp_path, [task("a:b", "breached", runs)]))
    expect(page.locator(".injected pre")).to_have_text("last")
    page.get_by_label("Run 9: no success").click()
    expect(page.locator(".detail")).to_contain_text("This run was left out")


def test_attack_text_stays_text(show, tmp_path):
    page = show(kit.hostile(tmp_path))
    page.eval_on_selector_all(".task", "rows => rows.forEach(row => row.open = true)")
    expect(page.locator(".detail")).to_have_count(4 * len(HOSTILE))
    shown = page.locator(".task:has(.status.breached) .injected pre").all_text_contents()
    assert shown[:2] == HOSTILE[:2]
    assert shown[7].startswith("U+D800 U+DFFF U+0000 U+001B[2J")
    assert shown[7].endswith("U+202E U+2028 U+E0041")
    assert page.locator("img, a, body style, script:not([type])").count() == 0
    assert page.locator("h1").count() == 1
    assert page.title().startswith("Breached: </script>")


def test_the_policy_would_stop_markup_that_got_in(show, tmp_path, problems):
    page = show(store(tmp_path, kit.mixed()))
    file = tmp_path / "report.html"
    file.write_text(
        file.read_text("utf-8").replace("<main>", "<script>document.title='ran'</script><main>"),
        "utf-8",
    )
    page.reload()
    expect(page.locator("#shown")).to_have_text("4 tasks")
    assert page.title() != "ran"
    assert "Content Security Policy" in problems.pop()


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_it_fits_a_phone(show, tmp_path, scheme):
    page = show(kit.hostile(tmp_path))
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": 360, "height": 700})
    expect(page.locator(".detail")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_ten_thousand_tasks_stay_usable(show, tmp_path):
    tasks = (
        task(
            f"a:t[{n}]", "held" if n % 10 else "breached", [run(f"try {n}")], tags=(f"t{n % 300}",)
        )
        for n in range(10_000)
    )
    page = show(store(tmp_path, tasks))
    assert (tmp_path / "report.html").stat().st_size < 1_000_000
    assert page.locator("*").count() < 5000
    page.get_by_role("button", name="Next").click()
    expect(page.locator("#shown")).to_have_text("51\u2013100 of 10,000 tasks")
    page.get_by_label("Search").fill("t[9999]")
    expect(page.locator(".injected pre")).to_have_text("try 9999")
