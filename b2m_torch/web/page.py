"""The labelling page's server. Its routes serve the page alone, and may change with it."""

import mimetypes
from typing import Any

from fastapi import FastAPI
from starlette.responses import FileResponse
from starlette.staticfiles import StaticFiles

from b2m_torch.labelling.live import stand_in
from b2m_torch.web import (
    analysis_routes,
    check_routes,
    history_routes,
    label_routes,
    owner_routes,
    start_routes,
    teacher_routes,
    theme_routes,
    tuning_routes,
)
from b2m_torch.web.dependencies import FOR_THE_PAGE, Asker
from b2m_torch.web.guard import Address, guard
from b2m_torch.web.links import Links, Person
from b2m_torch.web.workspace import HERE, Workspace

MOST_UPLOAD_BYTES = 256 * 2**20
MOST_BODY_BYTES = 4 * 2**20


def page_app(workspace: Workspace, links: Links, address: Address) -> FastAPI:
    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say otherwise, and modules would be refused
    app = FastAPI(openapi_url=None, dependencies=FOR_THE_PAGE)
    app.state.workspace, app.state.links = workspace, links
    guard(
        app,
        address,
        # A browser sends no key for the empty page, a script or a style, and these hold nothing of the project.
        identify=lambda path, key: Person("") if path == "/" or path.startswith("/static/") else links.person(key),
        most_bytes=lambda path: MOST_UPLOAD_BYTES if path == "/api/upload" else MOST_BODY_BYTES,
    )
    app.mount("/static", StaticFiles(directory=HERE / "static"))
    for routes in (
        analysis_routes,
        theme_routes,
        check_routes,
        history_routes,
        label_routes,
        owner_routes,
        start_routes,
        teacher_routes,
        tuning_routes,
    ):
        app.include_router(routes.router)

    @app.get("/")
    def index() -> FileResponse:
        return FileResponse(HERE / "index.html")

    @app.get("/api/state")
    def state(person: Asker) -> dict[str, Any]:
        workspace.notice_a_new_project()
        project = workspace.project
        return {
            "person": person.name,
            "is_owner": person.is_owner,
            "project": project and project.overview(),
            "is_example": workspace.is_example,
            "has_example": workspace.has_example,
            "example_aims": stand_in.AIMS,
            "making": workspace.making,
            "notes": workspace.notes if person.is_owner else [],
            "folder": workspace.folder.resolve() if person.is_owner else None,
            "most_upload_bytes": MOST_UPLOAD_BYTES,
            "is_private": address.is_private,
        }

    return app
