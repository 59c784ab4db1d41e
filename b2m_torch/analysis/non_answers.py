"""Texts that only decline to answer. They are known by a list: being short and common makes no answer a non-answer."""

import re
import unicodedata
from collections.abc import Sequence

from b2m_torch.features.words import plain

LONGEST = 60  # characters

# A line for each language, as `_spelling` leaves the words.
_PHRASES = """n a, na, nan, null, nil, nada, none, nothing, nothing to (add|say|report|mention), nothing comes to mind
    no (further |more |other |additional )?(comments?|answer|response|opinion|idea|remarks?|suggestions?|feedback)
    not (applicable|sure), does not apply, unsure, (do not|dont) know, dunno, idk, dk, skip, blank, x+
    (cant|cannot) think of any(thing)?, (prefer|rather) not (to )?(say|answer), no thanks, no thank you
    k a, keine?, nichts, nix, kein kommentar, keine (angaben?|ahnung|anmerkungen), (ich )?wei(ß|ss) (es )?nicht
    rien, ras, r a s, aucune?, (sans|pas de|aucun) (commentaires?|avis)
    rien a (dire|signaler|ajouter), je (ne )?sais pas
    ningun[oa]?, (sin|ningun) comentarios?, no (lo )?se, no aplica, ns nc, nada (mas|que (decir|anadir|agregar))
    nenhuma?, sem comentarios?, nao sei, nada a (dizer|declarar|acrescentar)
    niente, nulla, nessun[oa]?, nessun commento, non (lo )?so
    niets, niks, geen, geen (commentaar|idee|mening|opmerkingen), nvt, n v t, (ik )?weet (het |ik )?niet
    brak, brak (uwag|komentarza), nie wiem
    ничего, не знаю, без комментариев, нет комментариев, затрудняюсь ответить
    无, 無, 没有, 沒有, 暂无, 不知道, 没意见, 无意见
    (特に|とくに)?(なし|無し|ない|ありません), (わ|分)かりません, (わ|分)からない
    없음, 없다, 없습니다, 모름, 모르겠습니다
    لا شيء, لا تعليق, لا اعرف, لا يوجد"""
_BEFORE = "i|id|really|sorry|have|there is|theres"
_AFTER = (
    "really|else|more|much|at all|in particular|specific|special|for now|at (this time|the moment)|thanks|thank you"
)
NO = frozenset(["no", "nope", "nein", "non", "nao", "nee", "nie", "нет"])
YES = frozenset(["yes", "yeah", "yep", "ja", "oui", "si", "sim", "tak", "да"])
YES_FOR_EACH_NO = 0.1  # from which the question seems to ask for one of the two


def _unaccented(text: str) -> str:
    return "".join(own for own in unicodedata.normalize("NFKD", text) if not unicodedata.combining(own))


def _spelling(text: str) -> str:
    """In small letters, with no accents or punctuation. Other signs stay, since a thumb or a + is an answer."""
    letters = re.sub("['’]", "", _unaccented(plain(text)))
    return " ".join("".join(" " if unicodedata.category(own)[0] == "P" else own for own in letters).split())


_ANY_PHRASE = re.sub(r", |\n +", "|", _unaccented(_PHRASES))
NON_ANSWER = re.compile(rf"(({_BEFORE}) )*({_ANY_PHRASE})( ({_AFTER}))*")


def are_non_answers(texts: Sequence[str]) -> list[bool]:
    """A blank is one. So is a bare "no", unless others among these texts say "yes"."""
    spelled = [_spelling(text) if len(text.strip()) <= LONGEST else None for text in texts]
    n_yes = sum(own in YES for own in spelled)
    n_no = sum(own in NO for own in spelled)
    bare = {""} if n_yes >= YES_FOR_EACH_NO * n_no else {"", *NO}
    return [own is not None and (own in bare or bool(NON_ANSWER.fullmatch(own))) for own in spelled]
