"""Reading and working the page in a browser."""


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
