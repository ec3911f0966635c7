"""The routes, and the checks ahead of them."""

from flask import Flask, Response, abort, request
from werkzeug.exceptions import HTTPException

from chillwatch.core.errors import InputError
from chillwatch.views.page import POLICY
from chillwatch.web.access import Access
from chillwatch.web.pages import Choice, Pages

_HEADERS = {
    "Content-Security-Policy": f"{POLICY}; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def _choice() -> Choice:
    asked, usual = request.args, Choice()
    choice = Choice(
        request.path,
        asked.get("units", usual.units).lower(),
        asked.get("period", usual.period),
        (asked.get("from") or None, asked.get("until") or None),
    )
    if choice.units not in ("si", "us"):
        abort(400, "units must be si or us")
    try:
        choice.span(0)
    except InputError as error:
        abort(400, str(error).replace("--", ""))
    return choice


def make_app(pages: Pages, access: Access) -> Flask:
    app = Flask(__name__, static_folder=None)

    @app.before_request
    def guard() -> Response | None:
        """A refusal says nothing of the plant."""
        if request.method not in ("GET", "HEAD"):
            return _refusal(405, "This page only reads.", {"Allow": "GET, HEAD"})
        if not access.is_ours(request.headers.get("Host", "")):
            return _refusal(400, "This page has another name; --name adds one.", {})
        if not access.admits(request.authorization.password if request.authorization else None):
            challenge = 'Basic realm="chillwatch", charset="UTF-8"'
            return _refusal(401, "This page needs its password.", {"WWW-Authenticate": challenge})
        return None

    @app.after_request
    def secure(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.get("/")
    def plant() -> str:
        return pages.plant(_choice())

    @app.get("/chiller/<name>")
    def chiller(name: str) -> str:
        return pages.chiller(name, _choice()) or abort(404, "There is no such chiller.")

    @app.errorhandler(HTTPException)
    def mistaken(error: HTTPException) -> tuple[str, int]:
        return pages.error(Choice(), error.name, error.description or ""), error.code or 500

    @app.errorhandler(InputError)
    def unreadable(error: InputError) -> tuple[str, int]:
        return pages.error(Choice(), "The database cannot be read", str(error)), 503

    return app


def _refusal(status: int, text: str, headers: dict[str, str]) -> Response:
    return Response(f"{text}\n", status, headers, mimetype="text/plain")
