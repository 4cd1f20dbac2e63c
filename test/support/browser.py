"""The page of `bt view`, in headless Chromium."""

import contextlib
import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from selenium.webdriver.common.by import By

from .waiting import wait_until

FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
--disable-component-update --disable-sync --disable-dev-shm-usage --window-size=1366,768"""


@contextlib.contextmanager
def chromium():
    browser, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (browser and driver):
        pytest.skip("chromium and chromedriver are not both installed")
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    # Chromium's sandbox does not start as root.
    for flag in FLAGS.split() + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as session:
        yield session


class Page:
    def __init__(self, driver, url):
        self.driver = driver
        driver.get(url)

    def find(self, selector):
        return wait_until(lambda: self.driver.find_elements(By.CSS_SELECTOR, selector), selector)[0]

    def texts(self, selector):
        """The text of each element that matches."""
        script = "return [...document.querySelectorAll(arguments[0])].map((one) => one.textContent)"
        return self.driver.execute_script(script, selector)

    def names(self, classes=""):
        """The names of the nodes that are drawn, such as with `.running`."""
        return self.texts(f".node{classes} .name")

    def wait_for(self, selector, text):
        wait_until(lambda: text in "".join(self.texts(selector)), f"{text!r} in {selector}")

    def pick_run(self, start):
        """Pick the first of a node's runs whose label starts so. The list may be changing."""
        script = """
            const list = document.querySelector("#runs");
            const option = [...list.options].find((one) => one.text.startsWith(arguments[0]));
            if (!option || list.hidden) return false;
            option.selected = true;
            return list.dispatchEvent(new Event("change"));"""
        wait_until(lambda: self.driver.execute_script(script, start), f"the run {start}")

    def is_in_view(self, selector, frame="#diagram"):
        """Whether an element is drawn, and lies wholly within another and within the window."""
        script = """
            const [inner, outer] = [...arguments].map((one) => document.querySelector(one));
            if (!inner) return false;
            const [box, frame] = [inner, outer].map((one) => one.getBoundingClientRect());
            return box.height > 0 && box.left >= frame.left && box.right <= frame.right
                && box.top >= frame.top && box.bottom <= Math.min(frame.bottom, innerHeight);"""
        return self.driver.execute_script(script, selector, frame)

    def scroll_away(self):
        """Move the whole tree out of view."""
        origin = ScrollOrigin.from_element(self.find("#diagram"))
        webdriver.ActionChains(self.driver).scroll_from_origin(origin, 0, 20_000).perform()
        wait_until(lambda: self.find("#world").rect["y"] < -10_000, "the tree to move")

    def seconds(self):
        return float(wait_until(lambda: self.texts("#time")[0], "the clock").removesuffix(" s"))

    def errors(self):
        """The errors that the browser has logged since the last call."""
        return self.driver.get_log("browser")
