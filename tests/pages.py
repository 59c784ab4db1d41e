"""Reading and working the page in a browser."""

import time


def shown(page, other_than=None):
    """The id of the item on the screen, once the page is ready for keys."""
    return page.locator(f".stage[aria-busy=false] .shown:not([data-item='{other_than}'])").get_attribute("data-item")


def press(page, *keys):
    """Keys of which the last leads to another item. Gives the one that was left."""
    item = shown(page)
    for key in keys:
        page.keyboard.press(key)
    shown(page, other_than=item)
    return item


def ticked(page, state="true"):
    return set(page.locator(f"[aria-checked={state}] .name").all_text_contents())


def tags_of(cell):
    return set(cell.split("; ")) - {"none"}


def button(place, name):
    return place.get_by_role("button", name=name, exact=True)


def link(place, name):
    """By its whole name, as the line with the next step may gain a link such as "review them" at any time."""
    return place.get_by_role("link", name=name, exact=True)


class Hand:
    """Real keys and taps that carry their own time, so that a busy machine cannot stretch the gap between two."""

    def __init__(self, page):
        self.session = page.context.new_cdp_session(page)
        self.time = time.time()

    def _stamp(self, gap):
        self.time = time.time() if gap is None else self.time + gap
        return {"timestamp": self.time}

    def enter(self, gap=None):
        """`gap` has the seconds since this hand's last key or tap. With none, it is now."""
        self._key({"key": "Enter", "code": "Enter", "windowsVirtualKeyCode": 13, "text": "\r"}, gap)

    def undo(self, gap=None):
        self._key({"key": "z", "code": "KeyZ", "windowsVirtualKeyCode": 90, "modifiers": 2}, gap)

    def _key(self, key, gap):
        event = key | self._stamp(gap)
        for kind in ("keyDown", "keyUp"):
            self.session.send("Input.dispatchKeyEvent", event | {"type": kind})

    def tap(self, point, gap=None):
        stamp = self._stamp(gap)
        self.session.send("Input.dispatchTouchEvent", stamp | {"type": "touchStart", "touchPoints": [point]})
        self.session.send("Input.dispatchTouchEvent", stamp | {"type": "touchEnd", "touchPoints": []})


def middle(locator):
    box = locator.bounding_box()
    return {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
