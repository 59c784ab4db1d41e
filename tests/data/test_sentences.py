from hypothesis import given, settings
from hypothesis import strategies as st

from b2m_torch.data.sentences import LONGEST, passage_spans

PIECES = ["word ", "Dr. ", ". ", "\n", "\r\n\r\n", "\f", "句子。", "😀", '"', "(", "\ud83d", "é", "x" * 400, " " * 400]


def passages(text):
    return [text[start:end] for start, end in passage_spans(text)]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_passages_are_in_order_and_short_and_leave_out_only_white_space(text):
    spans = passage_spans(text)
    edges = [edge for span in spans for edge in span]
    assert edges == sorted(edges)
    assert all(end - start <= LONGEST for start, end in spans)
    assert "".join("".join(passages(text)).split()) == "".join(text.split())


def test_a_heading_goes_with_its_sentence_and_a_wrapped_line_ends_none():
    text = "7. Law.\nDr. Lee pays 3.5 dollars to\nthe Seller each week. The Seller keeps all of the money. Ok."
    assert passages(text) == [
        "7. Law.\nDr. Lee pays 3.5 dollars to\nthe Seller each week.",
        "The Seller keeps all of the money. Ok.",
    ]


def test_a_longer_heading_goes_with_its_clause_too():
    wanted = [
        "6. Inspection and Audit of Books.\nThe Buyer may see them.",
        "We like Apple and Dell.",
        "That is all for now.",
    ]
    assert passages(" ".join(wanted)) == wanted


def test_other_scripts_have_sentences_too():
    for sentence in ("这台电脑的电池只能用两个小时所以我不太满意。", "इस लैपटॉप की बैटरी बहुत जल्दी खत्म होती है। "):
        assert passages(sentence * 3) == [sentence.strip()] * 3
