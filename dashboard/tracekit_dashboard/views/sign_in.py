"""Signing in with the viewer token, and out."""

import re

from flask import Blueprint, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from tracekit_dashboard import credentials
from tracekit_dashboard.current import current_settings

blueprint = Blueprint("sign_in", __name__)

_LARGEST_FORM = 16_384
# Browsers read `//host` and `/\host` as other sites, and skip tabs and line breaks.
_OWN_PATH = re.compile(r"/(?!/)[!-\[\]-~]*")


@blueprint.get("/sign-in")
def form() -> ResponseReturnValue:
    if g.may_view:
        return redirect(_destination(), 303)
    return render_template("sign_in.html", refused=False)


@blueprint.post("/sign-in")
def submit() -> ResponseReturnValue:
    request.max_content_length = _LARGEST_FORM
    response = redirect(_destination(), 303)
    if token := current_settings().viewer_token:
        if not credentials.is_token(request.form.get("token", ""), token):
            page = render_template("sign_in.html", refused=True)
            return page, 401, {"WWW-Authenticate": "Bearer realm=tracekit"}
        credentials.sign_in(response, token)
    return response


@blueprint.post("/sign-out")
def sign_out() -> ResponseReturnValue:
    response = redirect(url_for(".form"), 303)
    credentials.sign_out(response)
    return response


def _destination() -> str:
    wanted = request.args.get("next", "")
    is_ours = _OWN_PATH.fullmatch(wanted) and not re.search(r"(?i)/(\.|%2e)", wanted.split("?")[0])
    return request.script_root + (wanted if is_ours else "/")
