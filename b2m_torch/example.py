"""The tutorial's collection: a year of made-up messages to a plant shop, put together from patterns."""

import random
from datetime import date, timedelta

import pandas as pd

# A message has one sentence for each of its tags. Each word in braces is drawn from _WORDS.
_SENTENCES = {
    "billing": [
        "My card was charged twice for the {plant}.",
        "The invoice for the {thing} shows the wrong price.",
        "Could you send an invoice for my card payment?",
        "The payment failed, yet my card was charged {days} ago.",
        "Why was I charged more than the invoice says?",
        "I got a payment reminder for an invoice that I paid {days} ago.",
        "The discount is missing from the total.",
    ],
    "delivery": [
        "The parcel with my {plant} is {days} late.",
        "The courier took my parcel to the wrong address.",
        "Tracking says delivered, but there is no parcel.",
        "Where is my parcel? The tracking has not moved for {days}.",
        "The courier says that nobody was home for the delivery.",
        "Can the courier bring the parcel on {weekday}?",
        "I have been waiting {days} for the {thing}.",
    ],
    "damaged": [
        "The {thing} arrived broken.",
        "The box was crushed, and the {plant} is broken.",
        "The {thing} arrived cracked, in a crushed box.",
        "My {plant} arrived damaged, with broken stems.",
        "The {thing} is cracked and damaged on one side.",
        "I unpacked the {thing} and found it in pieces.",
    ],
    "plant care": [
        "How often should I water the {plant}?",
        "The leaves of my {plant} are turning yellow. Too much water?",
        "How much light and water does the {plant} need?",
        "Should I repot the {plant}, and in which soil?",
        "My {plant} is dropping leaves. Does it need more light?",
        "Can the {plant} stay outside at night?",
    ],
    "account": [
        "I cannot log in to my account.",
        "The link to reset my password expired {days} ago.",
        "My account is locked, and the new password does not work.",
        "Please change the address that I log in with on my account.",
        "Your site has rejected my password since {weekday}.",
        "Please stop the newsletter.",
    ],
    "workshop": [
        "Are there seats left at the wreath workshop on {weekday}?",
        "I booked the wreath workshop. Should I bring scissors?",
        "Can children join the evening workshop on {weekday}?",
        "What time does the wreath class start, and who teaches it?",
    ],
}
_UNTAGGED = ["Do you sell the {plant} in white?", "Is the shop open on {weekday}?", "I love my new {plant}!"]
_OPENINGS = ["", "", "", "", "", "Hello.", "Hi there.", "Good morning.", "Dear team,", "Sorry to bother you."]
_CLOSINGS = ["", "", "", "", "", "Thanks.", "Please help.", "Kind regards.", "Any idea?", "Let me know."]
_WORDS = {
    "plant": ["fern", "orchid", "cactus", "monstera", "basil", "palm", "aloe", "ivy", "lavender", "bonsai", "ficus"],
    "thing": ["pot", "vase", "saucer", "terrarium", "planter", "lamp", "shelf", "basket", "trellis", "tray"],
    "days": ["two days", "three days", "five days", "a week", "ten days", "a fortnight"],
    "weekday": ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"],
}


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
            "delivery": 30,
            "damaged": 50 if day >= date(2025, 10, 1) else 10,
            "plant care": 25,
            "account": 12,
            "workshop": 80 if later else 0,
        }
        n_tags = draw.choices([0, 1, 2], [1, 7, 2])[0]
        tags = list(dict.fromkeys(draw.choices(list(weights), list(weights.values()), k=n_tags)))
        sentences = [draw.choice(_SENTENCES[tag]) for tag in tags] or [draw.choice(_UNTAGGED)]
        pattern = " ".join(filter(None, [draw.choice(_OPENINGS), *sentences, draw.choice(_CLOSINGS)]))
        text = pattern.format(**{slot: draw.choice(words) for slot, words in _WORDS.items()})
        rows.append((f"m{number}", day.isoformat(), channel, text))
        truth[f"m{number}"] = tags
    return pd.DataFrame(rows, columns=["id", "date", "channel", "text"]), truth
