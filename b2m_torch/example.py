"""The tutorials' collection: a year of made-up messages to a plant shop, put together from patterns."""

import random
from datetime import date, timedelta

import pandas as pd

STAND_IN = "made-up example"  # the name on answers that come from the made-up tags, and from no person
TAGS = ("billing", "delivery", "damaged", "plant care", "account")  # of the year's messages

# A message has one sentence for each of its tags. Each word in braces is drawn from _WORDS.
# Most sentences of a tag share two words, by which its theme is found even with no encoder.
_SENTENCES = {
    "billing": [
        "The invoice for my payment is {wrong}.",
        "The payment on this invoice is {wrong}.",
        "Could you {check} the invoice for my payment?",
        "Can you {check} the payment on this invoice?",
        "The {amount} on the invoice is {wrong}, as is my payment.",
        "Is the {amount} on the invoice in my payment?",
    ],
    "delivery": [
        "The courier {lost} my parcel.",
        "Your courier {lost} the parcel.",
        "My parcel is with the courier, and is {late}.",
        "The courier has my parcel, and it is {late}.",
        "The courier {left} my parcel at the {place}.",
        "Is my parcel with the courier?",
    ],
    "damaged": [
        "The {thing} arrived broken.",
        "My {thing} arrived broken and {cracked}.",
        "The {thing} arrived broken at the {part}.",
        "My {plant} arrived {cracked}, with a broken {part}.",
        "It arrived broken, and the {wrapping} was {cracked}.",
    ],
    "plant care": [
        "The leaves of my {plant} are {yellow}. Should I water it?",
        "Should I water the {plant} if its leaves are {yellow}?",
        "I water it {often}, but the leaves are {yellow}.",
        "Should I water the leaves of my {plant}?",
        "If I water the {plant} {often}, will the leaves {recover}?",
    ],
    "account": [
        "The password for my account is {invalid}.",
        "My account says that the password is {invalid}.",
        "Could you {reset} the password of my account?",
        "How do I {reset} my account password?",
    ],
    "workshop": [
        "Are there seats left at the wreath workshop on {weekday}?",
        "I booked the wreath workshop. Should I bring scissors?",
        "Can children join the evening workshop on {weekday}?",
        "What time does the wreath class start, and who teaches it?",
    ],
}
# Some have none of those words, so the model has something to learn, and the audit mistakes to find.
_UNUSUAL = {
    "billing": ["My card was charged twice.", "The voucher was ignored.", "Do you accept instalments?"],
    "delivery": ["I have waited a fortnight.", "Tracking shows nothing.", "Nobody rang the bell."],
    "damaged": ["I unpacked only shards.", "The glass is in pieces.", "Everything inside got squashed."],
    "plant care": ["Which soil suits lemons?", "When do I prune roses?", "What helps against greenfly?"],
    "account": ["Stop the newsletter.", "I am locked out.", "Delete my profile."],
}
_UNTAGGED = [
    "Is the shop open on {weekday}?",
    "Is your shop open at {holiday}?",
    "Will the shop be open for {holiday}?",
    "I love my {plant}!",
    "Do you sell {goods}?",
    "Where can I park?",
    "Are dogs welcome?",
    "Are you hiring?",
    "Do you do weddings?",
    "Who drew your logo?",
    "What a beautiful window!",
]
_OPENINGS = ["Hello.", "Hi.", "Morning!", "Dear team,", "Sorry to bother you.", "Me again.", "Quick question."]
_CLOSINGS = ["Thanks.", "Any idea?", "Regards.", "Cheers.", "Bye.", "Much obliged.", "Best wishes."]
_UNUSUAL_SHARE = 0.08
_POLITE_SHARE = 0.06  # with an opening, and likewise with a closing
_CHOICES = {
    "plant": "fern orchid cactus monstera basil palm aloe ivy lavender bonsai ficus begonia geranium yucca fuchsia "
    "jasmine azalea hosta peony dahlia camellia rosemary bamboo agave",
    "thing": "pot vase saucer terrarium planter lamp shelf basket trellis tray bowl jug urn lantern cloche sprayer",
    "weekday": "Monday Tuesday Wednesday Thursday Friday Saturday",
    "holiday": "Easter Christmas Whitsun midsummer lunchtime weekends",
    "goods": "seeds tulips gloves compost bulbs twine",
    "wrong": "wrong doubled missing unclear duplicated inflated mistaken incomplete",
    "check": "check correct confirm explain cancel split verify trace",
    "amount": "total price discount tax fee sum",
    "lost": "lost mislaid forgot returned dropped kept misrouted swapped",
    "late": "late overdue stuck delayed waiting held unsent undelivered idle",
    "left": "left dumped put hid abandoned",
    "place": "kiosk gate office garage station library bakery school kerb",
    "cracked": "cracked crushed chipped dented torn bent scratched battered",
    "part": "rim base stem corner edge tip",
    "wrapping": "box carton wrapping lid padding",
    "yellow": "yellow drooping brown curling wilting spotty pale crisp limp dull sticky mottled",
    "often": "daily weekly sparingly generously often seldom regularly lightly thoroughly rarely carefully",
    "recover": "recover grow rot fade survive",
    "invalid": "invalid expired rejected blocked unknown outdated",
    "reset": "reset change restore renew unlock",
}
_WORDS = {slot: choices.split() for slot, choices in _CHOICES.items()}


def plant_shop(*, later: bool = False) -> tuple[pd.DataFrame, dict[str, list[str]]]:
    """1,200 messages of 2025 with the columns id, date, channel and text, and each id's true tags.

    Two things are there to be found: damage is far more common from October on, and billing comes mostly by mail.
    With `later`, it gives 150 messages of the January after, many of them on a new subject.
    """
    draw = random.Random(later)
    first, n_days = (date(2026, 1, 1), 31) if later else (date(2025, 1, 1), 365)
    numbers = range(1201, 1351) if later else range(1, 1201)
    rows, truth = [], {}
    for position, number in enumerate(numbers):
        day, channel = first + timedelta(n_days * position // len(numbers)), draw.choice(["chat", "mail"])
        weights = {
            "billing": 32 if channel == "mail" else 8,
            "delivery": 26,
            "damaged": 50 if day >= date(2025, 10, 1) else 10,
            "plant care": 25,
            "account": 12,
            "workshop": 80 if later else 0,
        }
        n_tags = draw.choices([0, 1, 2], [3, 12, 5])[0]
        tags = list(dict.fromkeys(draw.choices(list(weights), list(weights.values()), k=n_tags)))
        text = _message(tags, draw)
        rows.append((f"m{number}", day.isoformat(), channel, text))
        truth[f"m{number}"] = tags
    return pd.DataFrame(rows, columns=["id", "date", "channel", "text"]), truth


def _message(tags: list[str], draw: random.Random) -> str:
    sentences = []
    for tag in tags:
        is_unusual = tag in _UNUSUAL and draw.random() < _UNUSUAL_SHARE
        sentences.append(draw.choice(_UNUSUAL[tag] if is_unusual else _SENTENCES[tag]))
    if not tags:
        sentences.append(draw.choice(_UNTAGGED))
    if draw.random() < _POLITE_SHARE:
        sentences.insert(0, draw.choice(_OPENINGS))
    if draw.random() < _POLITE_SHARE:
        sentences.append(draw.choice(_CLOSINGS))
    return " ".join(sentences).format(**{slot: draw.choice(words) for slot, words in _WORDS.items()})
