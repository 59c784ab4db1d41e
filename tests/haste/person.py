"""Seeded presses, clicks and taps, with doubles and held keys. They go through Chromium's own input."""

import json
import time
from pathlib import Path

WITNESS = Path(__file__).with_name("witness.js")
CODES = {"Tab": 9, "Enter": 13, "Escape": 27, " ": 32}
CODES |= {"ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}
CONTROLS = "main :is(button, input:not([type=file], [type=url]), select, summary), #toast button"
MAIN_CONTROLS = {
    "label": [".saving button", ".toolbar button, .verdicts button", ".answer button"],
    "browse": [".results input", ".results input", ".deciding select", ".deciding button", ".deciding button"],
    "tags": ["tbody button", "tbody button", ".heading .primary", ".heading button"],
    "themes": [".themes input", ".themes button", ".sticky button"],
    "quality": ["[type=range]", CONTROLS],
    "report": [".panel:last-child [role=status] button", CONTROLS],
    "history": [".history button", ".history li:nth-child(-n + 5) button"],
}
WORDS = ["bil", "bug", "log", "ship", "crad", "late", "card"]
LABEL_KEYS = ["Enter"] * 6 + list("1234560?yn. ") + ["ArrowLeft", "ArrowRight", "ArrowDown", "Control+z", "Escape"]
CHECK_KEYS = [*list("yynnu"), "Control+z", "Enter"]


class Tab:
    """`records` has the witness's reports. `gestures` has the times of each gesture's presses, in milliseconds."""

    def __init__(self, page, rng, *, is_phone):
        self.page = page
        self.rng = rng
        self.is_phone = is_phone
        self.records = []
        self.gestures = []
        self.session = page.context.new_cdp_session(page)
        page.add_init_script(path=WITNESS)
        page.on("console", self._hear)
        if is_phone:
            page.set_viewport_size({"width": 390, "height": 664})
            self.session.send("Emulation.setTouchEmulationEnabled", {"enabled": True})

    def _hear(self, message):
        if message.text.startswith("witness "):
            self.records.append(json.loads(message.text.removeprefix("witness ")))

    @property
    def presses(self):
        return [record for record in self.records if "at" in record]

    def _stamps(self, n):
        """Each press carries its own time, so that a busy machine cannot stretch a double into two."""
        start = time.time()
        gap = self.rng.uniform(0.03, 0.12)
        stamps = [start + gap * step for step in range(n)]
        self.gestures.append([1000 * stamp for stamp in stamps])
        for stamp in stamps:
            time.sleep(max(stamp - time.time(), 0))
            yield {"timestamp": stamp}

    def key(self, name, manner=None):
        manner = manner or self.rng.choices(["once", "double", "held"], [16, 2, 1])[0]
        modifier, _, key = name.rpartition("+")
        code = CODES.get(key) or (ord(key.upper()) if key.isalnum() else 0)
        event = {"key": key, "windowsVirtualKeyCode": code, "modifiers": 2 * bool(modifier)}
        text = "" if modifier else "\r" if key == "Enter" else key if len(key) == 1 else ""
        for step, stamp in enumerate(self._stamps({"once": 1, "double": 2, "held": 4}[manner])):
            down = {"type": "keyDown", "text": text, "autoRepeat": manner == "held" and step > 0}
            self.session.send("Input.dispatchKeyEvent", event | stamp | down)
            if manner != "held" or step == 3:
                self.session.send("Input.dispatchKeyEvent", event | stamp | {"type": "keyUp"})

    def type(self):
        for letter in self.rng.choice(WORDS):
            self.key(letter, "once")

    def point(self, selector):
        """Use one of these controls or, if a dialog is open, one of its own."""
        aim = self.page.evaluate("(given) => aimAt(...given)", [selector, self.rng.random()])
        if aim is None:
            return
        if aim["isPicker"]:
            return self.key(self.rng.choice(["ArrowDown", "ArrowDown", "ArrowUp"]))
        spot = {"x": aim["x"], "y": aim["y"]}
        for step, stamp in enumerate(self._stamps(self.rng.choices([1, 2], [5, 1])[0]), 1):
            if self.is_phone:
                self.session.send("Input.dispatchTouchEvent", stamp | {"type": "touchStart", "touchPoints": [spot]})
                self.session.send("Input.dispatchTouchEvent", stamp | {"type": "touchEnd", "touchPoints": []})
            else:
                click = spot | stamp | {"button": "left", "clickCount": step}
                self.session.send("Input.dispatchMouseEvent", click | {"type": "mousePressed"})
                self.session.send("Input.dispatchMouseEvent", click | {"type": "mouseReleased"})
        if aim["isField"] and self.rng.random() < 0.7:
            self.type()

    @property
    def has_dialog(self):
        return self.page.evaluate("Boolean(document.querySelector('dialog[open]'))")

    def leave_dialog(self):
        if self.has_dialog:
            self.key("Escape", "once")


def visit(tab, screen):
    """Go to a screen. It yields whenever the other tab may have a turn."""
    name, _, mode = screen.partition(" ")
    for link in filter(None, [f"nav a[href$='/{name}']", mode and f".segments a[href$='={mode}']"]):
        while not tab.page.locator(f"{link}[aria-current]").count():  # a toast may be in the way
            tab.leave_dialog()
            tab.point(link)
            yield


def work(tab, screen):
    """One thing that a person might do there, which need not make sense."""
    rng = tab.rng
    name, _, mode = screen.partition(" ")
    chance = rng.random()
    if tab.has_dialog:
        if chance < 0.4:
            tab.point(CONTROLS)
        else:
            tab.key("Enter" if chance < 0.9 else "Escape")
        if rng.random() < 0.3 and tab.has_dialog:
            tab.key("Tab")
    elif name == "label" and chance < 0.7:
        tab.key(rng.choice(CHECK_KEYS if mode == "check" else LABEL_KEYS))
    elif name == "label" and chance < 0.77 and mode != "check":
        tab.type()
        tab.key("Enter")
    elif chance < 0.85:
        tab.point(rng.choice(MAIN_CONTROLS.get(name, [CONTROLS])))
    elif chance < 0.93:
        tab.point(rng.choice([CONTROLS, "#toast button"]))
    else:
        tab.key(rng.choice(["Enter", " ", "Control+z"]))
