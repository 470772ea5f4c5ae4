"""A result as one page that needs no network. Users' text reaches it only escaped, or as JSON for `textContent`."""

from base64 import b64encode
from hashlib import sha256
from html import escape
from importlib.resources import files

from msgspec import json

from moorage.answers.plan import Plan, plan_of
from moorage.answers.result import Result
from moorage.answers.sources import Played, working_on
from moorage.engine import Engine
from moorage.report import page_of
from moorage.report.html.blocks import charts, sections
from moorage.report.html.cluster_map import map_data
from moorage.report.page import Page

_WORDS = {"good": "✓", "bad": "✗", "warn": "?"}
_MAP = """<section id="map"><h2>Cluster</h2>
<div class="bar"><input id="search" type="search" placeholder="Find a pod or node (press /)"
aria-label="Find a pod or node" autocomplete="off"><label>Show <select id="metric"></select></label></div>
<div id="matches" role="list" aria-label="Pods"></div>
<div class="split"><div><div id="legend"></div><div id="nodes"></div></div>
<aside aria-live="polite"><div id="node"></div><div id="pod"></div></aside></div></section>"""


def _asset(name: str) -> tuple[str, str]:
    text = files(__name__).joinpath(name).read_text(encoding="utf-8")
    return text, f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"


def html_of(page: Page, result: Result) -> str:
    (style, style_hash), (script, script_hash) = _asset("report.css"), _asset("report.js")
    store = result.engine.store
    with working_on([obj for kind in store.kinds() for obj in store.all(kind)]):
        data = json.encode(map_data(result)).decode().replace("<", "\\u003c")
    leading = [one for one in page.sections if one is page.sections[0] or one.title == "Cannot tell"]
    leading = [one for one in leading if not isinstance(result, Plan) or one.title.startswith(("Problems", "Cannot"))]
    rest = [one for one in page.sections if one not in leading and not one.title.startswith("Nodes (")]
    policy = f"default-src 'none'; img-src data:; style-src {style_hash}; script-src {script_hash}"
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width,initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<link rel="icon" href="data:,"><title>moorage {page.title}: {escape(page.verdict)}</title><style>{style}</style></head>
<body><header class="{page.tone}"><p>moorage {page.title} · Kubernetes {result.kubernetes_version}</p>
<h1><span aria-hidden="true">{_WORDS[page.tone]}</span> {escape(page.verdict)}</h1></header>
<main>{sections(leading)}{_MAP}{charts(result) if isinstance(result, Plan) else ""}{sections(rest)}</main>
<script id="data" type="application/json">{data}</script><script>{script}</script></body></html>
"""


def page_of_engine(engine: Engine) -> str:
    """A cluster as it stands. The engine is left as it is."""
    twin = engine.fork()
    twin.steps.clear()
    twin.scheduler.retry_all()
    twin.settle()
    result = plan_of(Played(twin))
    return html_of(page_of(result, brief=False), result)
