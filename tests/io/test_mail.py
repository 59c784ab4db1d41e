"""All of a mail's text is read, and no mail stops a mailbox."""

from email.mime.image import MIMEImage
from email.mime.message import MIMEMessage
from email.mime.multipart import MIMEMultipart
from email.mime.text import MIMEText

import pytest

from b2m_torch import DataWarning
from b2m_torch.data.texts import readable
from b2m_torch.io.documents import read_mail

pytestmark = pytest.mark.filterwarnings("error::b2m_torch.DataWarning")
PICTURE = MIMEImage(b"GIF89a", "gif")
ONE, TWO = MIMEText("One <a@example.test>"), MIMEText("Two")


def parts(*inner, kind="mixed"):
    return MIMEMultipart(kind, _subparts=inner)


def attached(part):
    part.add_header("Content-Disposition", "attachment", filename="file")
    return part


@pytest.fixture
def mailbox(write):
    def read(*mails):
        return read_mail(write("in.mbox", b"".join(b"From a Mon Jan  5 10:00:00 2026\n%s\n\n" % own for own in mails)))

    return read


@pytest.mark.parametrize(
    "message",
    [
        parts(ONE, PICTURE, TWO),
        parts(ONE, PICTURE, MIMEText("<p>Two</p>", "html")),
        parts(ONE, attached(MIMEText("A log")), TWO),
        parts(ONE, MIMEMessage(TWO)),
        parts(ONE, attached(MIMEMessage(parts(TWO, PICTURE)))),
        parts(parts(MIMEText("<b>One</b>", "html"), ONE, kind="alternative"), TWO),
        parts(MIMEText(" "), parts(MIMEText("One &lt;a@example.test>", "html"), PICTURE, TWO), kind="alternative"),
    ],
)
def test_each_part_of_text_is_read_once(mailbox, message):
    (text,) = mailbox(message.as_bytes())["text"]
    assert readable(text) == "One <a@example.test>\n\nTwo"


@pytest.mark.parametrize(
    ("charset", "codec", "text"),
    [
        ("iso-8859-8-i", "iso-8859-8", "שלום"),
        ("Windows-874", "cp874", "สวัสดี"),
        ("x-sjis", "sjis", "請求"),
        ("us-ascii", "utf-8", "Café"),
        ("unknown-8bit", "utf-8", "Café"),
    ],
)
def test_a_charset_may_have_an_odd_name(mailbox, charset, codec, text):
    subject = f"Re:\n =?{charset}?q?={text.encode(codec).hex('=')}?= again"
    mail = f"Subject: {subject}\nContent-Type: text/plain; charset={charset}\n\n{text}".encode(codec)
    assert mailbox(mail).loc[1].tolist() == [f"Re: {text} again", text]


@pytest.mark.parametrize(
    "header",
    [
        "From: a@",
        'From: "a <b@[',
        "Date: yesterday",
        "Date: Mon, 45 Jan 2026 10:00:00 +9999",
        "Subject: =?utf-8?b?a?=",
        "Subject: Café =?utf-8?q?=C3=A0?=",
        "Content-Type: text/plain; charset*",
        "Content-Type: multipart/mixed",
        "Content-Transfer-Encoding: odd",
    ],
)
def test_a_faulty_header_stops_nothing(mailbox, header):
    assert mailbox(f"{header}\n\nOne".encode(), b"\nTwo")["text"].tolist() == ["One", "Two"]


def test_a_mail_that_cannot_be_read_is_named(mailbox):
    odd = b"Subject: Odd\nContent-Type: text/plain; charset=mine\n\nCaf\xe9"
    sealed = b"Subject: Sealed\nContent-Type: application/pkcs7-mime\n\nAAAA"
    deep = b"Content-Type: message/rfc822\n\n" * 2000
    with pytest.warns(DataWarning, match="cannot be read: '2: Odd', '3: Sealed', '4: '"):
        assert mailbox(b"\nOne", odd, sealed, deep)["text"].tolist() == ["One", "Caf\ufffd", "", ""]
