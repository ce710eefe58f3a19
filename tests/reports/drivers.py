"""Starts Chromium or Firefox, off the network, and gives both the same few commands.

Chromium speaks the DevTools protocol on a pair of pipes, and Firefox speaks WebDriver BiDi on a loopback port.
"""

import base64
import itertools
import json
import os
import re
import signal
import subprocess
import threading
import time
from contextlib import contextmanager

from websockets.sync.client import connect

MOST_SECONDS = 900
A4_CENTIMETRES = {"width": 21.0, "height": 29.7}
# For each key, its code in the DevTools protocol and in WebDriver.
KEYS = {
    "Tab": (9, "\ue004"),
    "Enter": (13, "\ue006"),
    "Shift": (16, "\ue008"),
    "Escape": (27, "\ue00c"),
    "ArrowUp": (38, "\ue013"),
    "ArrowDown": (40, "\ue015"),
}


@contextmanager
def _running(command, **options):
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        watchdog = threading.Timer(MOST_SECONDS, os.killpg, (process.pid, signal.SIGKILL))
        watchdog.start()
        try:
            yield process
        finally:
            watchdog.cancel()
            os.killpg(process.pid, signal.SIGKILL)


class _Driver:
    """Both protocols number their commands, and send events between the answers."""

    def __init__(self):
        self._numbers, self._envelope, self._events = itertools.count(1), {}, []

    def send(self, method, **params):
        number = next(self._numbers)
        self._write(json.dumps({"id": number, "method": method, "params": params, **self._envelope}))
        while (answer := self._receive()).get("id") != number:
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def _receive(self):
        message = json.loads(self._read())
        if "method" in message:
            self._events.append(message)
        return message

    def _heard(self, *methods):
        return [event["params"] for event in self._events if event["method"] in methods]


class Chromium(_Driver):
    PROGRAM = "chromium"
    FLAGS = """--headless --remote-debugging-pipe --disable-gpu --disable-quic --no-first-run --disable-sync
        --disable-background-networking --disable-component-update --disable-smooth-scrolling --no-proxy-server"""

    @classmethod
    @contextmanager
    def started(cls, profile):
        flags = [*cls.FLAGS.split(), "--host-resolver-rules=MAP * ^NOTFOUND", f"--user-data-dir={profile}"]
        flags += ["--no-sandbox"] if os.geteuid() == 0 else []
        # Chromium reads commands from descriptor 3 and answers on 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", cls.PROGRAM, *flags]
        with _running(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            yield cls(process)

    def __init__(self, process):
        super().__init__()
        self._process, self._unread = process, b""
        target = self.send("Target.createTarget", url="about:blank")
        self._envelope = self.send("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.send(f"{domain}.enable")

    def _write(self, text):
        self._process.stdin.write(text.encode() + b"\0")
        self._process.stdin.flush()

    def _read(self):
        while b"\0" not in self._unread:
            more = self._process.stdout.read1()
            assert more, "Chromium has gone"
            self._unread += more
        text, _, self._unread = self._unread.partition(b"\0")
        return text

    def resize(self, width, height):
        self.send("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)

    def navigate(self, url):
        self._events.clear()
        self.send("Page.navigate", url=url)
        while not self._heard("Page.loadEventFired"):
            self._receive()

    @property
    def complaints(self):
        return self._heard("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded")

    @property
    def requests(self):
        return [event["request"]["url"] for event in self._heard("Network.requestWillBeSent")]

    def string_from(self, expression):
        answer = self.send("Runtime.evaluate", expression=expression, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"]["value"]

    def move(self, x, y):
        self.send("Input.dispatchMouseEvent", type="mouseMoved", x=x, y=y)

    def click(self, x, y):
        self.move(x, y)
        for kind in ("mousePressed", "mouseReleased"):
            self.send("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, x=x, y=y)

    def wheel(self, x, y, right, down):
        self.send("Input.dispatchMouseEvent", type="mouseWheel", x=x, y=y, deltaX=right, deltaY=down)

    def press(self, *chord):
        key = {"key": chord[-1], "windowsVirtualKeyCode": KEYS[chord[-1]][0], "modifiers": 8 * ("Shift" in chord)}
        self.send("Input.dispatchKeyEvent", type="keyDown", text="\r" if chord[-1] == "Enter" else "", **key)
        self.send("Input.dispatchKeyEvent", type="keyUp", **key)

    def pdf(self):
        inches = {f"paper{side.title()}": length / 2.54 for side, length in A4_CENTIMETRES.items()}
        return base64.b64decode(self.send("Page.printToPDF", **inches)["data"])

    def screenshot(self):
        return base64.b64decode(self.send("Page.captureScreenshot")["data"])


class Firefox(_Driver):
    PROGRAM = "firefox-esr"
    # Remote control turns most services off too, but only once they may have started.
    PREFERENCES = (
        ("network.dns.disabled", True),
        ("network.proxy.type", 0),
        ("network.trr.mode", 5),
        ("network.captive-portal-service.enabled", False),
        ("network.connectivity-service.enabled", False),
        ("app.normandy.enabled", False),
        ("app.update.disabledForTesting", True),
        ("extensions.update.enabled", False),
        ("media.gmp-manager.updateEnabled", False),
        ("services.settings.server", "data:,#remote-settings-dummy/v1"),
        ("datareporting.healthreport.uploadEnabled", False),
        ("datareporting.policy.dataSubmissionEnabled", False),
        ("toolkit.telemetry.unified", False),
        ("browser.newtabpage.enabled", False),
        ("browser.startup.page", 0),
        ("dom.ipc.processPrelaunch.enabled", False),
        ("general.smoothScroll", False),
    )

    @classmethod
    @contextmanager
    def started(cls, profile):
        lines = [f'user_pref("{name}", {json.dumps(value)});\n' for name, value in cls.PREFERENCES]
        (profile / "user.js").write_text("".join(lines))
        command = [cls.PROGRAM, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port=0"]
        # With the first, Firefox ends itself rather than connect to another machine.
        switches = {"MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1", "MOZ_CRASHREPORTER_DISABLE": "1", "HOME": str(profile)}
        log = profile / "log.txt"
        with (
            log.open("w") as output,
            _running(command, env=os.environ | switches, stdout=output, stderr=output) as process,
        ):
            while not (listening := re.search(r"BiDi listening on (ws://\S+)\n", log.read_text())):
                assert process.poll() is None, log.read_text()
                time.sleep(0.05)
            with connect(
                f"{listening[1]}/session", proxy=None, max_size=None, open_timeout=None, ping_interval=None
            ) as socket:
                yield cls(socket)

    def __init__(self, socket):
        super().__init__()
        self._write, self._read = socket.send, socket.recv
        self.send("session.new", capabilities={})
        self._tab = {"context": self.send("browsingContext.create", type="tab")["context"]}
        self.send(
            "session.subscribe", events=["log.entryAdded", "network.beforeRequestSent"], contexts=[self._tab["context"]]
        )

    def resize(self, width, height):
        self.send("browsingContext.setViewport", viewport={"width": width, "height": height}, **self._tab)

    def navigate(self, url):
        self._events.clear()
        self.send("browsingContext.navigate", url=url, wait="complete", **self._tab)

    @property
    def complaints(self):
        return self._heard("log.entryAdded")

    @property
    def requests(self):
        return [event["request"]["url"] for event in self._heard("network.beforeRequestSent")]

    def string_from(self, expression):
        answer = self.send("script.evaluate", expression=expression, awaitPromise=True, target=self._tab)
        assert "exceptionDetails" not in answer, answer
        return answer["result"]["value"]

    def _perform(self, device, *actions):
        self.send("input.performActions", actions=[{"type": device, "id": device, "actions": actions}], **self._tab)

    def move(self, x, y):
        self._perform("pointer", {"type": "pointerMove", "x": x, "y": y})

    def click(self, x, y):
        self.move(x, y)
        self._perform("pointer", {"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0})

    def wheel(self, x, y, right, down):
        self._perform("wheel", {"type": "scroll", "x": x, "y": y, "deltaX": right, "deltaY": down})

    def press(self, *chord):
        downs = [{"type": "keyDown", "value": KEYS[key][1]} for key in chord]
        self._perform("key", *downs, *({**down, "type": "keyUp"} for down in reversed(downs)))

    def pdf(self):
        return base64.b64decode(self.send("browsingContext.print", page=A4_CENTIMETRES, **self._tab)["data"])

    def screenshot(self):
        return base64.b64decode(self.send("browsingContext.captureScreenshot", **self._tab)["data"])
