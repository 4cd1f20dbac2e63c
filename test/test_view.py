"""`bt view`: its server, and its page in a browser."""

import http.client
import re
import socket
from xml.sax.saxutils import quoteattr

import pytest
from support import ROOT, WATCHDOG, binary, trees, wait_until
from support.optional import is_installed, requires

if is_installed("selenium"):
    from selenium.webdriver import Keys
    from support.browser import Page, chromium

pytestmark = requires("selenium", "tools/test installs it")

RECORDING = ROOT / "tests/recordings/version_1.mcap"


@pytest.fixture(scope="module")
def driver():
    with chromium() as driver:
        yield driver


def serve(world, *arguments):
    """Start `bt view`, and return its port."""
    process = world.spawn(binary("bt"), "view", *arguments)
    process.wait_for_output("in a browser")
    return int(re.search(r"http://127\.0\.0\.1:(\d+)/", process.output)[1])


@pytest.fixture
def view(world, driver):
    """Open the page. The test fails if the browser logs an error."""
    pages = []

    def view(*arguments):
        pages.append(Page(driver, f"http://127.0.0.1:{serve(world, *arguments)}/"))
        return pages[-1]

    yield view
    driver.get("about:blank")
    assert pages[-1].errors() == []


def test_a_recording_shows_its_failure_and_can_be_scrubbed(view):
    page = view(RECORDING)
    page.wait_for("#result", "FAILURE")
    assert page.names(".origin") == ["Timeout"] and page.names(".halted") == ["push"]
    assert page.texts(".origin .symbol") == ["✗"]
    for text in ("timed out after 30 ms", "fetch.xml:17", '<Timeout msec="30">', "is_open"):
        assert text in page.find("#failure").text
    assert "2.5" in page.find("#blackboard").text

    page.find("#timeline").send_keys(Keys.HOME, Keys.ARROW_RIGHT)
    wait_until(lambda: page.names(".running") == ["Sequence", "ReactiveSequence", "drive"])
    assert "store" in page.find("#blackboard").text and "2.5" not in page.find("#blackboard").text
    assert not page.find("#failure").is_displayed()
    page.find("#failure-forward").click()
    page.wait_for("#time", "0.100 s")
    assert page.names(".origin") == ["is_open"]


def test_a_node_is_followed_from_the_middle_of_a_run_into_the_next(world, view):
    markup = "<img src=x onerror=alert(1)>"
    xml = trees(
        Long=f'<Sequence><AlwaysSuccess/><Sleep name={quoteattr(markup)} msec="99999"/></Sequence>',
        Short='<Sequence><Sleep msec="50"/><ScriptCondition name="ready" code="false"/></Sequence>',
    )
    node = world.bt(xml, name="robot/brain", tree="Long", blackboard={"note": markup})
    node.start()
    node.wait_for_ticks(10)
    page = view("--node", "/robot/brain")
    wait_until(lambda: page.names(".running") == ["Sequence", markup], "the running nodes")
    assert page.texts("#running .link") == [f'Sleep "{markup}"']
    assert page.names(".success") == ["AlwaysSuccess"]
    assert markup in page.find("#blackboard").text and not page.texts("img")

    assert node.trigger("halt").success
    page.wait_for("#result", "HALTED")
    assert not node.execute("Short").successful
    page.wait_for("#result", "FAILURE")
    assert page.names(".origin") == ["ready"]

    page.find("#timeline").send_keys(Keys.HOME)
    page.wait_for("#tree-name", "Long")
    page.find("#live").click()
    page.wait_for("#tree-name", "Short")
    node.process.stop()
    page.wait_for("#notice", "Waiting for the node /robot/brain")


def test_a_large_file_starts_folded_and_a_search_unfolds_it(world, view):
    legs = {
        f"Leg{leg}": "<Sequence>"
        + "".join(f'<Unknown name="step_{leg}_{step}"/>' for step in range(23))
        + "</Sequence>"
        for leg in range(20)
    }
    calls = "".join(f'<SubTree ID="{leg}"/>' for leg in legs)
    (world.folder / "big.xml").write_text(trees(Main=f"<Sequence>{calls}</Sequence>", **legs))
    page = view(world.folder / "big.xml", "--tree", "Main")
    page.find(".node")
    assert len(page.names()) < 100 and "step_19_22" not in page.names()

    page.find("#search").send_keys("STEP_19_2", Keys.ENTER)
    page.wait_for("#matches", "2 of 4")
    found, frame = page.find(".selected").rect, page.find("#diagram").rect
    assert page.names(".selected") == ["step_19_20"] and "big.xml:22" in page.find("#selected").text
    assert frame["y"] < found["y"] < frame["y"] + frame["height"]
    page.find("#zoom-in").click()
    assert page.find(".selected").rect["height"] > found["height"]

    page.find("#unfold").click()
    assert len(page.names()) == 501
    page.find('[data-node="1"] .toggle').click()
    assert len(page.names()) == 501 - 24
    page.find("#trees").send_keys("Leg7")
    wait_until(lambda: page.names()[1:2] == ["step_7_0"], "another tree")


def test_the_server_refuses_what_the_page_would_never_ask(world):
    port = serve(world, RECORDING)

    def ask(method, path, **headers):
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=WATCHDOG)
        world.callback(connection.close)
        connection.request(method, path, headers=headers)
        return connection.getresponse()

    assert ask("GET", "/state", Host="localhost.example").status == 403
    assert ask("POST", "/state").status == 405
    assert ask("GET", "/state?at=-1").status == 400
    assert ask("GET", "/../Cargo.toml").status == 404
    endless_body = b"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999999999999999\r\n\r\n"
    # These clients stay connected, and never send their bodies.
    for noise in [b"\x00\xff\r\n\r\n", *[endless_body] * 8]:
        stranger = world.enter_context(socket.create_connection(("127.0.0.1", port), WATCHDOG))
        stranger.sendall(noise)
        stranger.recv(1)
    assert ask("GET", "/state?at=999999").status == 200
    assert "default-src 'none'" in ask("GET", "/").getheader("Content-Security-Policy")


def test_what_cannot_be_shown_is_a_clear_error(world):
    (world.folder / "cut.mcap").write_bytes(RECORDING.read_bytes()[:100])
    for name, complaint in [("cut.mcap", "cut off before its tree"), ("brain", "use --node")]:
        process = world.spawn(binary("bt"), "view", world.folder / name)
        assert process.wait() == 1 and complaint in process.output
