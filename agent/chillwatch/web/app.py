"""The routes, and the checks ahead of them."""

from flask import Flask, Response, abort, request
from werkzeug.exceptions import HTTPException

from chillwatch.core.errors import InputError
from chillwatch.views.page import POLICY
from chillwatch.views.wording import capital, plain
from chillwatch.web.access import Access
from chillwatch.web.choice import Choice
from chillwatch.web.pages import DAMAGED, Pages

_MOST_WAYS = 40
_HEADERS = {
    "Content-Security-Policy": f"{POLICY}; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def _choice() -> Choice:
    choice, mistake = Choice.of(request.path, request.args)
    return abort(400, f"{capital(mistake)}.") if mistake else choice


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
    def chiller(name: str) -> tuple[bytes | str, int]:
        choice = _choice()
        if found := pages.chiller(name, choice):
            return found, 200
        ways = [(each, choice.link(f"/chiller/{each}")) for each in pages.names()[:_MOST_WAYS]]
        text = f"This gateway has no chiller called {plain(name, 64)!r}. It has these:"
        return pages.error(choice, "No such chiller", text, ways), 404

    @app.errorhandler(HTTPException)
    def mistaken(error: HTTPException) -> tuple[str, int]:
        choice, ways = Choice.of(request.path, request.args)[0], []
        heading, text = "This page could not be drawn", "The log of `chillwatch web` says why."
        if error.code == 400:
            heading, text = "The address has a mistake", error.description or ""
            ways.append(("Show the page without it", choice.link()))
        elif error.code == 404:
            heading, text = "No such page", "There is the list, and a page for each chiller."
        return pages.error(choice, heading, text, ways), error.code or 500

    @app.errorhandler(InputError)
    def unreadable(_: InputError) -> tuple[str, int]:
        choice = Choice.of(request.path, request.args)[0]
        return pages.error(choice, "Nothing can be shown", f"{DAMAGED}."), 503

    return app


def _refusal(status: int, text: str, headers: dict[str, str]) -> Response:
    return Response(f"{text}\n", status, headers, mimetype="text/plain")
