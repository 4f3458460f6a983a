"""The model report."""

from fastapi.responses import HTMLResponse

from demur.api.answers import PAGE_HEADERS
from demur.api.parameters import CurrentLine
from demur.api.roles import READ
from demur.api.routing import new_router

router = new_router("status")


@router.get("/model/report", READ, response_class=HTMLResponse)
async def get_model_report(line: CurrentLine) -> HTMLResponse:
    """The report on the active model under the active rule, as one self-contained page.

    The first request after a change waits some seconds while the page is drawn.
    """
    return HTMLResponse(await line.reporter.page(), headers=PAGE_HEADERS)
