"""Walk through docs/tutorial.md in Chromium, and write its pictures.

    .venv/bin/python scripts/tutorial_pictures.py [--out FOLDER] [--b2m PROGRAM]

The test of the example and scripts/check_installed take the same walk.
"""

import argparse
import io
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL import Image
from playwright.sync_api import Locator, Page, expect, sync_playwright

from b2m_torch.example import plant_shop

ROOT = Path(__file__).resolve().parent.parent
BROWSERS = "chromium", "chromium-browser", "google-chrome", "chromium-headless-shell"
PATIENCE_MS = 120_000
WIDTH = 1280
N_COLOURS = 64

TAG_OF_THEME = {
    "invoice": "billing",
    "courier": "delivery",
    "arrived broken": "damaged",
    "water": "plant care",
    "password": "account",
}
TITLE = "A year of messages to a plant shop"
SUMMARY = "More orders arrive damaged than they used to. We should look at the packaging."
FINDINGS = ["damaged rose in October 2025", "billing comes up more often when the channel is “mail”"]


class Walk:
    """The tutorial's steps on an open start screen. With no folder for `pictures`, none is taken."""

    def __init__(self, page: Page, downloads: Path, pictures: Path | None = None, n_by_hand: int = 10) -> None:
        self.page = page
        self.downloads = downloads
        self.pictures = pictures
        self.n_by_hand = n_by_hand
        self.messages, self.truth = plant_shop()
        self.met: set[str] = set()  # the names of the controls that were found

    def run(self) -> None:
        self.open_the_example()
        self.keep_themes()
        self.label()
        self.audit()
        self.make_the_report()
        self.download_the_tagged_file()
        self.bring_a_file()
        named = set(re.findall(r"\*\*(.+?)\*\*", (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")))
        assert named == self.met, f"The tutorial and the page differ in {sorted(named ^ self.met)}."

    def open_the_example(self) -> None:
        example = self.control("button", "Try a made-up example")
        self.picture("start", 425)  # above the line that names the folder
        example.click()

    def keep_themes(self) -> None:
        expect(self.control("spinbutton", "How many")).to_have_value("6")
        self.control("button", "Find themes").click()
        for theme, tag in TAG_OF_THEME.items():
            self.page.get_by_label(f"The name of {theme}", exact=True).fill(tag)
        keep = self.control("button", "Keep as tags")
        self.picture("themes", 850)
        keep.click()

    def label(self) -> None:
        for _ in range(self.n_by_hand):
            self.answer()
        self.answer(picture="label")
        self.control("button", "Fill in made-up answers").click()

    def audit(self) -> None:
        expect(self.control("link", "Audit")).to_have_attribute("aria-current", "true")
        for _ in range(self.n_by_hand // 2):
            self.answer()
        self.answer(picture="audit")
        self.control("button", "Fill in a made-up audit").click()

    def make_the_report(self) -> None:
        self.control("link", "Report")
        self.control("textbox", "Title").fill(TITLE)
        self.control("textbox", "Summary").fill(SUMMARY)
        self.control("combobox", "Split by")
        report = self.download("Download the report")
        preview = self.page.frame_locator("iframe").locator("main")
        for words in (TITLE, SUMMARY, *FINDINGS, "made-up tags"):
            expect(preview).to_contain_text(words)
        expect(preview).to_contain_text("(a made-up answer)")
        assert SUMMARY in report.read_text(encoding="utf-8")
        self.picture("report-screen", 940)
        if self.pictures:
            with self.page.context.new_page() as reader:
                reader.goto(report.as_uri())
                _save(reader, self.pictures / "report.png", 900, 1100)

    def download_the_tagged_file(self) -> None:
        self.control("link", "Quality").click()
        self.download("Tagged file")
        self.picture("quality", 930)

    def bring_a_file(self) -> None:
        self.control("button", "Start your own project").click()
        self.control("button", "Go on with the example")
        self.messages.to_csv(file := self.downloads / "messages.csv", index=False)
        with self.page.expect_file_chooser() as chooser:
            self.page.get_by_text("Choose a file", exact=True).click()
        self.met.add("Choose a file")
        chooser.value.set_files(file)
        self.control("button", "Make the project")
        self.picture("own-file", 1145, top=self.page.locator(".panel").first)

    def answer(self, picture: str | None = None) -> None:
        """By keys, once the page takes them: a digit for each tick that is wrong, and Enter."""
        item = self.page.locator(".stage[aria-busy=false] .shown").get_attribute("data-item") or ""
        names = self.page.locator(".tag .name").all_text_contents()
        ticked = self.page.locator("[aria-checked=true] .name").all_text_contents()
        for digit, name in enumerate(names, 1):
            if (name in ticked) != (name in self.truth[item]):
                self.page.keyboard.press(str(digit))
        if picture == "label":
            self.page.keyboard.press(".")
            expect(self.page.locator(".reasons")).not_to_be_empty()
        if picture:
            self.picture(picture, 680)
        self.page.keyboard.press("Enter")
        self.page.locator(f".stage[aria-busy=false] .shown:not([data-item='{item}'])").wait_for()

    def control(self, role: str, name: str) -> Locator:
        """One that the tutorial names in bold."""
        found = self.page.get_by_role(role, name=name, exact=True).first
        found.wait_for()
        self.met.add(name)
        return found

    def download(self, name: str) -> Path:
        with self.page.expect_download() as started:
            self.control("button", name).click()
        started.value.save_as(file := self.downloads / started.value.suggested_filename)
        return file

    def picture(self, name: str, height: int, top: Locator | None = None) -> None:
        if not self.pictures:
            return
        expect(self.page.locator(".spinner:visible")).to_have_count(0)
        expect(self.page.locator("#toast")).to_be_empty()
        _save(self.page, self.pictures / f"{name}.png", WIDTH, height, top)


def _save(page: Page, file: Path, width: int, height: int, top: Locator | None = None) -> None:
    page.set_viewport_size({"width": width, "height": height})
    page.mouse.move(0, 0)
    page.wait_for_timeout(700)  # for a scroll that is under way
    page.evaluate("scrollTo(0, 0)")
    if top:
        top.evaluate("(element) => scrollBy(0, element.getBoundingClientRect().top - 16)")
    image = Image.open(io.BytesIO(page.screenshot(animations="disabled"))).convert("RGB")
    image.quantize(N_COLOURS, Image.Quantize.MAXCOVERAGE, kmeans=100).save(file, optimize=True)
    print(f"{file}: {file.stat().st_size / 1000:.0f} kB")


@contextmanager
def serving(installed: Path | None, folder: Path) -> Iterator[str]:
    """The link of `b2m open`, as it runs in that folder. An `installed` program sees nothing of this checkout."""
    b2m = [str(installed.absolute())] if installed else [sys.executable, "-m", "b2m_torch"]
    environment = os.environ | {"PYTHONPATH": "" if installed else str(ROOT)}
    command = [*b2m, "open", "--no-browser", "--port", "0"]
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            if not (link := server.stdout.readline().strip()):
                sys.exit("Error: b2m open gave no link.")
            yield link
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description="Walk through docs/tutorial.md in Chromium, and write its pictures.")
    parser.add_argument("--out", type=Path, default=ROOT / "docs" / "images", help="the folder for the pictures")
    parser.add_argument("--b2m", type=Path, help="an installed b2m program; by default this checkout's")
    options = parser.parse_args()
    if not (browser := next(filter(None, map(shutil.which, BROWSERS)), None)):
        sys.exit("Error: this needs chromium on PATH.")
    options.out.mkdir(parents=True, exist_ok=True)
    expect.set_options(timeout=PATIENCE_MS)
    errors: list[str] = []
    with (
        tempfile.TemporaryDirectory(prefix="shop-") as folder,
        serving(options.b2m, Path(folder)) as link,
        sync_playwright() as playwright,
    ):
        chromium = playwright.chromium.launch(executable_path=browser, args=["--disable-lcd-text"])
        context = chromium.new_context(viewport={"width": WIDTH, "height": 800})
        context.set_default_timeout(PATIENCE_MS)
        context.on("console", lambda message: message.type == "error" and errors.append(message.text))
        context.on("weberror", lambda error: errors.append(error.error.stack))
        page = context.new_page()
        page.goto(link)
        Walk(page, Path(folder), options.out).run()
    if errors:
        sys.exit("\n".join(["Error: the page's console has errors.", *errors]))


if __name__ == "__main__":
    main()
