"""The model report."""

from fastapi import Request
from fastapi.responses import HTMLResponse

from demur.api.routing import new_router
from demur.service.reporter import Reporter

router = new_router("status")

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'self'"
    ),
    "X-Content-Type-Options": "nosniff",
}


@router.get("/model/report", response_class=HTMLResponse)
async def get_model_report(request: Request) -> HTMLResponse:
    """The report on the active model under the active rule, as one self-contained page.

    The first request after a change waits some seconds while the page is drawn.
    """
    reporter: Reporter = request.state.reporter
    return HTMLResponse(await reporter.page(), headers=_HEADERS)
