"""Chromium and Firefox behind the few calls that the report's tests need. Neither may reach a network."""

import base64
import io
import json
import re
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import pypdfium2
from websockets.sync.client import connect

PATIENCE = 30
CHROMIUM_FLAGS = ["--disable-background-networking", "--disable-component-update", "--no-pings"]
FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.update.enabled": False,
    "app.normandy.enabled": False,
    "extensions.update.enabled": False,
    "toolkit.telemetry.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
}


class Browser:
    """``errors`` are what its pages have thrown."""

    def settle(self):
        self.wait_for("document.querySelector('#charts').ariaBusy === 'false'")

    def wait_for(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not self.evaluate(condition):
            assert time.monotonic() < deadline and not self.errors, (condition, self.errors)
            time.sleep(0.02)

    def texts(self, selector):
        """Of the elements that are shown."""
        shown = f"[...document.querySelectorAll({json.dumps(selector)})].filter(own => own.offsetParent)"
        return self.evaluate(f"{shown}.map(own => own.innerText)")

    def box(self, selector, nth=0):
        """Left, middle and width, once it is scrolled into view."""
        return self.evaluate(f"""(own => {{
            own.scrollIntoView({{block: "center"}});
            const {{x, y, width, height}} = own.getBoundingClientRect();
            return [x, y + height / 2, width];
        }})(document.querySelectorAll({json.dumps(selector)})[{nth}])""")

    def click(self, selector, nth=0, along=0.5, pointer="mouse"):
        self.drag(selector, along, along, nth, pointer)

    def drag(self, selector, start, stop, nth=0, pointer="mouse"):
        """Between two shares of an element's width."""
        left, y, width = self.box(selector, nth)
        shares = dict.fromkeys([start, (start + stop) / 2, stop])
        self.stroke([(round(left + share * width), round(y)) for share in shares], pointer)

    def printed(self):
        pages = pypdfium2.PdfDocument(io.BytesIO(self.pdf()))
        return " ".join(" ".join(page.get_textpage().get_text_range() for page in pages).split())


class Chromium(Browser):
    def __init__(self, browser):
        self._context, self.errors = browser.new_context(offline=True, has_touch=True), []
        self._page = self._context.new_page()
        self._page.on("pageerror", self.errors.append)
        self._tools = self._context.new_cdp_session(self._page)

    def open(self, path, width=1200):
        self._page.set_viewport_size({"width": width, "height": 800})
        self._page.goto(Path(path).resolve().as_uri())
        self.settle()

    def reload(self):
        self._page.reload()
        self.settle()

    def evaluate(self, expression):
        return self._page.evaluate(expression)

    def stroke(self, points, pointer):
        if pointer == "touch":
            for at, (x, y) in enumerate(points):
                event = {"type": "touchMove" if at else "touchStart", "touchPoints": [{"x": x, "y": y}]}
                self._tools.send("Input.dispatchTouchEvent", event)
            self._tools.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
            return
        self._page.mouse.move(*points[0])
        self._page.mouse.down()
        for point in points[1:]:
            self._page.mouse.move(*point)
        self._page.mouse.up()

    def pdf(self):
        return self._page.pdf(format="A4")

    def download(self, selector):
        with self._page.expect_download() as saving:
            self.click(selector)
        return Path(saving.value.path()).read_bytes()

    def close(self):
        self._context.close()


class Firefox(Browser):
    """Over WebDriver BiDi, which needs no driver. Playwright wants a Firefox of its own making."""

    def __init__(self, executable, folder):
        self._folder, self.errors, self._calls, self._stack = folder, [], 0, ExitStack()
        preferences = FIREFOX_PREFERENCES | {"browser.download.dir": str(folder)}
        lines = (
            f"user_pref({json.dumps(name)}, {json.dumps(value)});" for name, value in preferences.items()
        )
        (folder / "user.js").write_text("\n".join(lines))
        flags = [
            "--headless",
            "--offline",
            "--no-remote",
            "--profile",
            folder,
            "--remote-debugging-port",
            "0",
        ]
        with (folder / "log").open("w") as log:
            self._process = subprocess.Popen([executable, *flags, "about:blank"], stdout=log, stderr=log)
        try:
            address = self._soon(lambda: re.search(r"ws://127\.0\.0\.1:\d+", (folder / "log").read_text()))
            self._socket = self._stack.enter_context(
                connect(f"{address.group()}/session", max_size=None, proxy=None)
            )
            self._call("session.new", capabilities={})
            self._call("session.subscribe", events=["log.entryAdded"])
            self._tab = self._call("browsingContext.create", type="tab")["context"]
        except BaseException:
            self._process.kill()
            raise

    def open(self, path, width=1200):
        self._call("browsingContext.setViewport", context=self._tab, viewport={"width": width, "height": 800})
        self._call(
            "browsingContext.navigate", context=self._tab, url=Path(path).resolve().as_uri(), wait="complete"
        )
        self.settle()

    def reload(self):
        self._call("browsingContext.reload", context=self._tab, wait="complete")
        self.settle()

    def evaluate(self, expression):
        as_json = f"JSON.stringify(({expression}) ?? null)"
        answer = self._call(
            "script.evaluate", expression=as_json, target={"context": self._tab}, awaitPromise=False
        )
        assert answer["type"] == "success", answer
        return json.loads(answer["result"]["value"])

    def stroke(self, points, pointer):
        first, *moves = ({"type": "pointerMove", "x": x, "y": y} for x, y in points)
        steps = [first, {"type": "pointerDown", "button": 0}, *moves, {"type": "pointerUp", "button": 0}]
        source = {"type": "pointer", "id": pointer, "parameters": {"pointerType": pointer}, "actions": steps}
        self._call("input.performActions", context=self._tab, actions=[source])

    def pdf(self):
        return base64.b64decode(self._call("browsingContext.print", context=self._tab)["data"])

    def download(self, selector):
        self.click(selector)
        path = self._soon(
            lambda: next((own for own in self._folder.glob("*.csv") if own.stat().st_size), None)
        )
        content = path.read_bytes()
        path.unlink()
        return content

    def close(self):
        self._stack.close()
        self._process.terminate()
        self._process.wait(PATIENCE)

    def _call(self, method, **params):
        self._calls += 1
        self._socket.send(json.dumps({"id": self._calls, "method": method, "params": params}))
        while (message := json.loads(self._socket.recv(PATIENCE))).get("id") != self._calls:
            if message["params"].get("level") == "error":
                self.errors.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]

    @staticmethod
    def _soon(find):
        deadline = time.monotonic() + PATIENCE
        while not (found := find()):
            assert time.monotonic() < deadline, "Firefox did not answer"
            time.sleep(0.05)
        return found
