"""A made-up collection of messages whose true subjects are known, and which a model reads only in part."""

import numpy as np
import pandas as pd

RATES = {"billing": 0.35, "delivery": 0.25, "account": 0.25, "praise": 0.2, "business": 0.35}
REFUNDS = 0.4  # of the messages about billing
SUBJECTS = [*RATES, "refund", "private"]  # a message is either business or private
CHANNELS = {"mail": 0.47, "chat": 0.4, "abroad": 0.13}
UNREADABLE = "abroad"
PLANTED, PLANTED_RATE = "delivery", 0.55
COLUMNS = ["id", "text", "channel", "sent", "factor"]  # all that a project gets to see
FIRST_DAY = pd.Timestamp("2025-01-01")
YEAR = (0, 365)
AFTERWARDS = (365, 455)


class Collection:
    """Writes messages, and keeps all of them in `truth`, with a yes/no column for each subject.

    Every channel and date has the same rates, unless `planted` is "channel" or "date". Then delivery is commoner in
    chats, or in the second half of the year, and `is_raised` marks those messages.
    """

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.planted = [None, None, None, "channel", "date"][rng.integers(5)]
        self.hard_share = rng.uniform(0.1, 0.35)
        self.decoy_rate = rng.uniform(0.02, 0.14)
        self.cues = {subject: self._words(3) for subject in SUBJECTS}
        self.fillers = self._words(20)
        self.foreign = self._words(12)
        self.jargon = self._words(15)
        self.truth = pd.DataFrame()

    def write(self, n: int, days: tuple[int, int] = YEAR, *, another_kind: bool = False) -> pd.DataFrame:
        """n new messages. In those of another kind, the usual words often stand for the wrong subject."""
        return self._keep([self._message(self._envelope(days), another_kind) for _ in range(n)])

    def copy_easy(self, n_originals: int, n: int) -> pd.DataFrame:
        """n exact copies of a few easy messages with a tag, spread over all channels and the year."""
        easy = self.truth[self.truth["is_easy"] & self.truth[["billing", "delivery", "account"]].any(axis=1)]
        originals = easy.sample(n_originals, random_state=self.rng)
        copies = originals.sample(n, replace=True, random_state=self.rng).to_dict("records")
        return self._keep([copy | self._envelope(YEAR) | {"is_raised": False} for copy in copies])

    def _keep(self, messages: list[dict]) -> pd.DataFrame:
        ids = [f"m{len(self.truth) + number}" for number in range(len(messages))]
        table = pd.DataFrame(messages, index=ids).assign(id=ids)
        table["factor"] = np.where(table["billing"] | (table["channel"] == UNREADABLE), 4.0, 1.0)  # a survey's weight
        self.truth = pd.concat([self.truth, table])
        return table[COLUMNS].reset_index(drop=True)

    def _envelope(self, days: tuple[int, int]) -> dict:
        channel = str(self.rng.choice(list(CHANNELS), p=list(CHANNELS.values())))
        day = int(self.rng.integers(*days))
        is_raised = {None: False, "channel": channel == "chat", "date": day > 180}[self.planted]
        sent = FIRST_DAY + pd.Timedelta(days=day)
        return {"channel": channel, "sent": sent.strftime("%Y-%m-%d"), "is_raised": is_raised}

    def _message(self, envelope: dict, another_kind: bool) -> dict:
        rates = RATES | ({PLANTED: PLANTED_RATE} if envelope["is_raised"] else {})
        has = {subject: self.rng.random() < rate for subject, rate in rates.items()}
        has["refund"] = has["billing"] and self.rng.random() < REFUNDS
        has["private"] = not has["business"]
        is_easy = False
        if envelope["channel"] == UNREADABLE:
            words = self._some(self.foreign, 9)
        elif another_kind:
            words = self._some(self.jargon, 6) + self._cues(has, n_true=self.rng.integers(2), decoy_rate=0.3)
        elif self.rng.random() < self.hard_share:
            words = self._some(self.fillers, 6) + self._cues(has, n_true=1, decoy_rate=self.decoy_rate)
        else:
            words = self._some(self.fillers, 5) + self._cues(has, n_true=3, decoy_rate=0)
            is_easy = True
        return envelope | has | {"text": " ".join(self.rng.permutation(words)), "is_easy": is_easy}

    def _cues(self, has: dict[str, bool], n_true: int, decoy_rate: float) -> list[str]:
        """Words for the subjects that a message has, and decoys for some that it lacks, which mislead a model."""
        words = []
        for subject, is_present in has.items():
            if is_present:
                words += self._some(self.cues[subject], n_true)
            elif self.rng.random() < decoy_rate:
                words += self._some(self.cues[subject], self.rng.integers(1, 4))
        return words

    def _some(self, words: list[str], n: int) -> list[str]:
        return [words[place] for place in self.rng.integers(len(words), size=n)]

    def _words(self, n: int) -> list[str]:
        return ["".join(self._some(list("abcdefghijklmnopqrstuvwxyz"), 6)) for _ in range(n)]
