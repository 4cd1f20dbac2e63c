"""`bt view`: its server, and its page in a browser."""

import http.client
import re
import signal
import socket
import threading
from xml.sax.saxutils import quoteattr

import pytest
from std_srvs.srv import Trigger
from support import ROOT, WATCHDOG, binary, trees, wait_until
from support.optional import is_installed, requires
from support.waiting import assert_stays
from support.xml import sequence, side_by_side

if is_installed("selenium"):
    from selenium.webdriver import Keys
    from selenium.webdriver.support.select import Select
    from support.browser import Page, chromium
if is_installed("mcap"):
    from support.recordings import write_counter

pytestmark = requires("selenium", "tools/test installs it")
needs_mcap = requires("mcap", "tools/test installs it")

RECORDING = ROOT / "tests/recordings/version_1.mcap"


@pytest.fixture(scope="module")
def driver():
    with chromium() as driver:
        yield driver


def serve(world, *arguments):
    """Start `bt view`, and return its process and its port."""
    process = world.spawn(binary("bt"), "view", *arguments)
    process.wait_for_output("in a browser")
    return process, int(re.search(r"http://127\.0\.0\.1:(\d+)/", process.output)[1])


@pytest.fixture
def view(world, driver):
    """Open the page. The test fails if the browser logs an error, but for a lost connection."""
    pages = []

    def view(*arguments):
        process, port = serve(world, *arguments)
        pages.append(Page(driver, f"http://127.0.0.1:{port}/"))
        pages[-1].process, pages[-1].port = process, port
        return pages[-1]

    yield view
    driver.get("about:blank")
    errors = [
        error for error in pages[-1].errors() if "net::ERR_CONNECTION" not in error["message"]
    ]
    assert errors == []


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
    page.wait_for("#result", "RUNNING")
    page.find("#live").click()
    page.wait_for("#result", "FAILURE")
    page.pick_run("Long")
    page.wait_for("#result", "HALTED")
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


WAIT = '<Sleep name="wait" msec="600000"/>'


def test_a_quiet_run_has_a_moving_clock_until_its_node_is_killed_and_restarted(world, view):
    xml = trees(Long=WAIT, Short="<AlwaysSuccess/>")
    node = world.bt(xml, tree="Long", autostart=True)
    page = view("--node")
    page.wait_for("#result", "RUNNING")
    # Longer than a silence may last.
    later = page.seconds() + 2.5
    wait_until(lambda: page.seconds() > later and page.texts("#result") == ["RUNNING"], "the clock")

    node.process.stop(signal.SIGKILL)
    world.launch(xml, tree="Long")
    page.wait_for("#result", "CONTACT LOST")
    assert "nothing has arrived for" in page.find("#notice").text
    assert page.texts("#running h2") == ["Last seen running"]
    stopped = page.seconds()
    assert_stays(lambda: page.seconds() == stopped, "the clock to stand", 0.3)


def test_a_frozen_node_comes_back_and_a_killed_run_stays_lost(world, view):
    node = world.bt(trees(Long=WAIT), autostart=True)
    page = view("--node")
    page.wait_for("#result", "RUNNING")
    node.process.send(signal.SIGSTOP)
    page.wait_for("#result", "CONTACT LOST")
    node.process.send(signal.SIGCONT)
    page.wait_for("#result", "RUNNING")

    node.process.stop(signal.SIGKILL)
    world.launch(trees(Next=WAIT), autostart=True)
    page.wait_for("#tree-name", "Next")
    page.wait_for("#result", "RUNNING")
    page.pick_run("Long")
    page.wait_for("#result", "RUN LOST")

    page.pick_run("Latest run")
    page.wait_for("#result", "RUNNING")
    page.process.stop()
    page.wait_for("#result", "CONTACT LOST")
    assert "Is it still running?" in page.find("#notice").text


def test_the_latest_foreground_run_is_followed_until_another_is_picked(world, view):
    xml = side_by_side(trees(Drive=WAIT, Speak=WAIT, Look=WAIT, Battery=WAIT))
    node = world.bt(xml, background_trees=["Battery"])
    for tree in ("Drive", "Speak"):
        node.execute_async({"tree": tree})
        node.wait_for_status(tree=tree, state="running")
    page = view("--node")
    page.wait_for("#runs", "3 under way")
    page.wait_for("#tree-name", "Speak")
    listed = page.texts("#runs [label='Under way'] option")
    assert [one.split(",")[0] for one in listed] == ["Speak", "Drive", "Battery"]

    page.pick_run("Battery")
    page.wait_for("#title", "background run")
    node.execute_async({"tree": "Look"})
    page.wait_for("#runs", "4 under way")
    assert node.trigger("halt").success
    page.wait_for("#runs", "1 under way")
    assert page.texts("#tree-name") == ["Battery"] and page.names(".running") == ["wait"]
    page.pick_run("Latest run")
    page.wait_for("#tree-name", "Look")
    page.wait_for("#result", "HALTED")


def test_the_cleanups_of_a_tree_and_of_a_subtree_have_captions(world, view):
    xml = trees(
        Main=(sequence('<SubTree ID="Lift"/>', WAIT), "Stop"),
        Lift=('<AlwaysFailure name="raise"/>', "Lower"),
        Lower='<AlwaysSuccess name="lower"/>',
        Stop='<AlwaysSuccess name="stop"/>',
    )
    (world.folder / "lift.xml").write_text(xml)
    page = view(world.folder / "lift.xml", "--tree", "Main")
    page.find(".node")
    assert page.texts(".caption") == ["Cleanup: Lower", "Cleanup: Stop"]
    above, caption, below = (
        page.find(one).rect for one in ('[data-node="2"] .box', ".caption", '[data-node="3"] .box')
    )
    assert above["y"] + above["height"] <= caption["y"] <= below["y"] - caption["height"]


def test_a_retried_failure_keeps_its_reason_and_is_brought_into_view(world, view):
    replies = iter([{"success": False, "message": "The photo is blurred."}, {}])
    world.serve(Trigger, "photo", lambda _: next(replies))
    call = """<Action
                ID="CallService" name="shoot"
                service_name="photo" _description="a > b"
                type="std_srvs/srv/Trigger"/>"""
    filler = "<AlwaysSuccess/>" * 40
    xml = trees(
        Main=sequence(sequence(filler), '<SubTree ID="Shoot"/>', filler, WAIT),
        Shoot=f'<RetryUntilSuccessful num_attempts="2">{call}</RetryUntilSuccessful>',
    )
    node = world.bt(xml, tree="Main", record_dir=str(world.folder / "runs"))
    page = view("--node")
    page.wait_for("#notice", "No tree has run")
    node.start()
    page.wait_for("#running", "wait")
    page.wait_for("#failure", "The photo is blurred.")
    assert "started again" in page.find("#failure").text
    assert page.texts("#failure pre") == ["\n  ".join(line.strip() for line in call.splitlines())]
    leaf = '[data-node="44"]'
    assert page.texts(f"{leaf} .name") == ["shoot"] and page.is_in_view(leaf)

    page.find("#fold").click()
    page.scroll_away()
    page.find("#failure-back").click()
    wait_until(lambda: page.is_in_view(leaf), "the failure to come into view")
    assert page.names(".just-failed") == ["shoot"]
    assert "The photo is blurred." in page.find("#changes").text
    assert page.is_in_view("#changes .failure", "#changes")


def test_a_guard_that_keeps_failing_leaves_the_view_alone_but_the_end_does_not(world, view):
    guard = '<Inverter><AlwaysFailure name="guard"/></Inverter>'
    count = '<KeepRunningUntilFailure><Script code="n += 1"/></KeepRunningUntilFailure>'
    stop = '<Inverter><CallService service_name="stop" type="std_srvs/srv/Trigger"/></Inverter>'
    released = threading.Event()
    world.on_close(released.set)
    world.serve(Trigger, "stop", lambda _: released.wait() and {})
    body = f"<ReactiveSequence>{guard}<Parallel>{count}{stop}</Parallel></ReactiveSequence>"
    node = world.bt(trees(Main=body), blackboard={"n": 0})
    page = view("--node")
    node.start()
    page.wait_for("#failure", "guard")
    page.scroll_away()
    assert_stays(lambda: not page.is_in_view('[data-node="2"]'), "the view to stay", 0.5)
    released.set()
    page.wait_for("#result", "FAILURE")
    assert page.is_in_view(".origin")


def test_namesake_scopes_have_different_names_and_this_tick_is_always_in_view(world, view):
    many = "; ".join(f"entry_{number} := 1" for number in range(40))
    xml = trees(
        Main=sequence(f'<Script code="{many}"/>', '<SubTree ID="Visit"/>' * 2),
        Visit='<Sequence><Script code="a := 1"/><SubTree ID="Drive"/></Sequence>',
        Drive='<Script code="b := 2"/>',
    )
    node = world.bt(xml, tree="Main", record_dir=str(world.folder / "runs"))
    assert node.trigger("run").success and node.process.stop() == 0
    page = view(world.folder / "runs")
    page.wait_for("#result", "SUCCESS")
    scopes = ["Visit #1", "Visit #1 / Drive", "Visit #2", "Visit #2 / Drive"]
    assert sorted(page.texts("#blackboard h3")) == scopes
    assert page.names(".SubTree") == ["Visit #1", "Drive", "Visit #2", "Drive"]
    assert page.is_in_view("#changes h2", "aside") and page.is_in_view("#changes p", "aside")
    page.find("#timeline").send_keys(Keys.HOME, Keys.ARROW_RIGHT)
    page.wait_for("#changes", "{b} in Visit #2 / Drive = 2")


def test_namesake_trees_are_told_apart_and_the_picked_one_survives_a_restart(world, view):
    folder = world.folder / "trees"
    for name in ("a", "b", "c"):
        (folder / name).mkdir(parents=True)
        (folder / name / "main.xml").write_text(trees(Main=f'<AlwaysSuccess name="in_{name}"/>'))
    page = view(folder / "b", folder / "c")
    page.find(".node")
    assert page.texts("#trees option") == ["Main (b/main.xml)", "Main (c/main.xml)"]
    Select(page.find("#trees")).select_by_index(1)
    wait_until(lambda: page.names() == ["in_c"], "the picked tree")

    page.process.stop(signal.SIGTERM)
    process, _ = serve(world, folder, "--port", page.port)
    wait_until(lambda: len(page.texts("#trees option")) == 3 and page.names(), "the new list")
    assert (page.names(), page.texts("#trees :checked")) == (["in_c"], ["Main (c/main.xml)"])

    process.stop(signal.SIGTERM)
    serve(world, folder / "a", folder / "b", "--port", page.port)
    page.wait_for("#notice", "Main (c/main.xml) is no longer in the list")
    assert (page.names(), page.texts("#trees :checked")) == (["in_a"], ["Main (a/main.xml)"])


@needs_mcap
def test_all_of_a_long_recording_is_reached_in_little_memory(world, view):
    short = view(write_counter(world.folder / "short.mcap", 1, 6000))
    short.wait_for("#time", "60.000 s")
    baseline = short.process.usage["memory"]
    page = view(write_counter(world.folder / "long.mcap", 1, 60_000, result="SUCCESS"))
    page.wait_for("#time", "600.000 s")
    page.find("#failure-back").click()
    page.wait_for("#time", "0.070 s")
    assert page.texts("#failure pre") == ['<Action ID="Step" by="1"/>']
    page.find("#timeline").send_keys(Keys.HOME, Keys.ARROW_RIGHT)
    page.wait_for("#changes", "{n} = 1set")
    assert page.process.usage["memory"] < baseline + 5000 and not page.find("#notice").text


@needs_mcap
def test_a_folder_opens_with_parts_in_any_order_and_says_what_is_missing(world, view):
    runs = world.folder / "runs"
    runs.mkdir()
    write_counter(runs / "a.mcap", 51, 60, second=2)
    write_counter(runs / "b.mcap", 11, 20, second=1, result="SUCCESS")
    write_counter(runs / "c.mcap", 1, 10, second=1)
    (runs / "empty.mcap").touch()
    page = view(runs)
    page.wait_for("#result", "END NOT RECORDED")
    for text in (
        "empty.mcap",
        "The first 0.500 s of this run are not in these files",
        "may have lasted longer",
    ):
        assert text in page.find("#notice").text
    assert [one.split(", ")[1] for one in page.texts("option")] == ["SUCCESS", "no end recorded"]

    Select(page.find("#trees")).select_by_index(0)
    page.wait_for("#result", "SUCCESS")
    assert page.find("#timeline").get_attribute("value") == "20" and page.seconds() == 0.2
    assert "missing" not in page.find("#notice").text

    (runs / "c.mcap").unlink()
    page.find("#timeline").send_keys(Keys.HOME)
    page.wait_for("#notice", "a file has changed")


@needs_mcap
def test_a_damaged_recording_opens_on_both_sides_of_the_damage(world, view):
    path = write_counter(world.folder / "run.mcap", 1, 1000, result="SUCCESS")
    data = bytearray(path.read_bytes())
    data[len(data) // 3 : len(data) // 2] = b"\xff" * (len(data) // 2 - len(data) // 3)
    path.write_bytes(data)
    page = view(path)
    page.wait_for("#result", "SUCCESS")
    for text in ("it is damaged", "ticks of this run are missing", "since the damaged part"):
        assert text in page.find("#notice").text
    page.find("#failure-back").click()
    page.wait_for("#time", "0.070 s")
    assert "since the damaged part" not in page.find("#notice").text


def test_the_server_refuses_what_the_page_would_never_ask(world):
    _, port = serve(world, RECORDING)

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
