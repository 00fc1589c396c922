"""A download as text that a person or a model can read."""

from willdo.core.errors import ToolError
from willdo.core.values import JsonObject
from willdo.tools.web.download import Download

_HTML = ("text/html", "application/xhtml+xml")
_TEXT_ENDINGS = ("json", "xml", "yaml", "javascript", "toml")


def readable(download: Download, links: bool) -> JsonObject:
    """This takes a while for HTML, so call it off the event loop."""
    kind = download.media_type
    if kind in _HTML:
        title, text = _article(download, links)
    elif not kind or kind.startswith("text/") or kind.endswith(_TEXT_ENDINGS):
        title, text = "", _decoded(download)
    else:
        raise ToolError(f"That address holds {kind[:100]}. Only HTML, text, JSON and XML can be read.")
    return {"url": str(download.url), "title": title, "text": text}


def _article(download: Download, links: bool) -> tuple[str, str]:
    import trafilatura

    # Without a charset in the header, the library finds the one that the page declares.
    tree = trafilatura.load_html(_decoded(download) if download.charset else download.body)
    if tree is None:
        return "", _decoded(download).strip()
    title = " ".join((tree.findtext(".//title") or "").split())
    text = trafilatura.extract(
        tree, url=str(download.url), output_format="markdown", favor_recall=True, include_links=links
    )
    return title, text or trafilatura.html2txt(tree)


def _decoded(download: Download) -> str:
    try:
        return download.body.decode(download.charset or "utf-8", "replace").removeprefix("\ufeff")
    except (LookupError, ValueError):
        raise ToolError(f"{download.url.host} names an unknown charset, {download.charset!r:.50}.") from None
