"""Only HTML's own elements are markup."""

import time

import pytest

from b2m_torch.data.texts import readable


@pytest.mark.parametrize(
    "words",
    [
        "my email is <anna@example.test>",
        "Anna <a@example.test> and <p.smith@example.test>",
        "if balance<limit then",
        "if a<b then stop",
        "if a<b and c>d",
        "see <https://example.test/a?b=c> or <mailto:a@example.test>",
        "Dear <name>, your <order number> goes to <address>",
        "List<String> and List<Object> fail",
        "the <script> and <title> tags, and what follows",
        '<order id="5">late</order>',
        "<!-- starts a comment, <?php a program, and </3 a broken heart",
    ],
)
def test_words_in_angle_brackets_stay(words):
    assert readable(f"Hi,<br>{words}<br>Bye") == f"Hi,\n{words}\nBye"
    assert readable(f"<html><body><p>{words}</p><p>Bye</p></body></html>") == f"{words}\nBye"


@pytest.mark.parametrize(
    "markup",
    [
        "<B>late</B>",
        "<b>late",
        "<a href='x?a>b' title=\"it's <so>\">late</a><img src=a/b.png alt />",
        "<address>late</address><input type=text disabled>",
        "<p class=MsoNormal><![if !supportLists]>late<![endif]><o:p></o:p></p>",
        "<!--[if mso]><xml><x>96</x></xml><![endif]--><my-card>late</my-card>",
        "<script>if (a<b) go('<x>')</script><table><td nowrap>late</table>",
        '<svg width="1"><path d="M0"/></svg>late',
    ],
)
def test_markup_goes(markup):
    assert readable(f'<?xml version="1.0"?><!DOCTYPE html><html><body>{markup}</body></html>') == "late"


@pytest.mark.parametrize("piece", ["<a ", '<a b="', "<!--", "<a-", "<!doctype "])
def test_many_open_brackets_take_little_time(piece):
    start = time.process_time()
    readable("a<br>b<br>" + piece * 30_000)
    assert time.process_time() - start < 2
