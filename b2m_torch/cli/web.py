"""b2m open and b2m serve"""

import secrets
import sys
import threading
import webbrowser
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from b2m_torch.cli.shared import Device
from b2m_torch.errors import InputError

Host = Annotated[str, Option(metavar="ADDRESS", help="Where to listen. 0.0.0.0 lets other machines in.")]
PublicUrl = Annotated[str | None, Option(metavar="URL", help="The address under which a proxy offers it.")]


def open_page(
    project: Annotated[
        Path | None, Argument(help="A project's folder, or one for a new project. By default this one, or b2m-project.")
    ] = None,
    port: Annotated[int | None, Option(min=0, max=65535, help="By default the first free one from 8765.")] = None,
    host: Host = "127.0.0.1",
    public_url: PublicUrl = None,
    by: Annotated[str, Option(metavar="NAME", help="The name on the answers of the owner's link.")] = "owner",
    browser: Annotated[bool, Option(help="Whether to open the page.")] = True,
    device: Device = "cpu",
) -> None:
    """Label in the browser, with a model that learns as you go. Prints the page's address."""
    from b2m_torch.labelling.store.database import FILE_NAME
    from b2m_torch.web import running
    from b2m_torch.web.guard import Address
    from b2m_torch.web.links import Links
    from b2m_torch.web.page import page_app
    from b2m_torch.web.workspace import Workspace

    folder, address = project or Path("." if Path(FILE_NAME).is_file() else "b2m-project"), Address(host, public_url)
    if folder.is_file():
        raise InputError(f"{folder} is a file. Name a project's folder, or run b2m open alone and drop the file in.")
    with running.listen(host, port, 8765) as listener, closing(Workspace(folder, device)) as workspace:
        links = Links(folder, by)
        print(link := f"{running.url_of(address, listener)}/#key={links.owners_key}", flush=True)
        print("That is the owner's link, so keep it to yourself. Ctrl-C stops the page.", file=sys.stderr)
        if browser:  # in a thread, as some browsers keep their caller waiting
            threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()
        with suppress(KeyboardInterrupt):
            running.serve(page_app(workspace, links, address), listener)


def serve(
    tagger: Annotated[Path, Argument(help="A saved tagger, such as b2m export writes.")],
    port: Annotated[int | None, Option(min=0, max=65535, help="By default the first free one from 8000.")] = None,
    host: Host = "127.0.0.1",
    public_url: PublicUrl = None,
    key: Annotated[
        str | None,
        Option(envvar="B2M_KEY", help="What clients send as a bearer token. Beyond loopback, one is made up."),
    ] = None,
    device: Device = "cpu",
) -> None:
    """Tag items over HTTP, with POST /predict. Prints the service's address."""
    from threadpoolctl import threadpool_limits

    from b2m_torch.tagger.files import file_id, read_tagger
    from b2m_torch.tagger.tagger import tagger_of
    from b2m_torch.web import running
    from b2m_torch.web.guard import Address
    from b2m_torch.web.service import service_app

    address = Address(host, public_url)
    loaded = tagger_of(read_tagger(tagger))
    if not key and not address.is_private:
        key = secrets.token_urlsafe(24)
        print(f"Clients must send Authorization: Bearer {key}\nTo choose the key, set B2M_KEY.", file=sys.stderr)
    app = service_app(loaded.to(device), address, key or None, file_id(tagger))
    # NumPy's idle threads spin, and would take the cores from torch's.
    with running.listen(host, port, 8000) as listener, threadpool_limits(1, "blas"), suppress(KeyboardInterrupt):
        print(running.url_of(address, listener), flush=True)
        running.serve(app, listener, last_seconds=600)
