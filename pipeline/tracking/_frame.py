"""The report as MLflow gets it: with a script that makes its links work in the artifact viewer's frame."""

import json
import re
from html import unescape
from pathlib import Path
from urllib.parse import unquote, urlencode

from pipeline.tracking._links import Links

_FILE_LINK = re.compile(r'<a\b[^>]*\bhref="((?:figures|tables)/[^"/]+)"')
_TEXTS = (".csv", ".tex")
_LONGEST_TEXT = 500_000  # bytes; a longer table only gets its link


def for_the_frame(report: Path, links: Links, run_id: str) -> bytes:
    """The page is otherwise unchanged, and outside that frame the script does nothing."""
    page = report.read_bytes()
    head, end, rest = page.rpartition(b"</body>")
    if not end:
        return page
    files = {
        href: _entry(report.parent, unquote(href), links, run_id)
        for href in map(unescape, _FILE_LINK.findall(head.decode()))
    }
    data = json.dumps(files).replace("<", r"\u003c")  # or a table's cell could end the script
    script = Path(__file__).with_name("frame.js").read_text(encoding="utf-8")
    return head + f"<script>\n{script}\nmendLinks({data});\n</script>\n".encode() + end + rest


def _entry(folder: Path, name: str, links: Links, run_id: str) -> dict[str, str]:
    """Addresses follow the server's, which only the browser knows. The frame may load an image, but read no text."""
    entry, file = {"page": links.artifact(run_id, name)}, folder / name
    if file.suffix in _TEXTS and file.is_file() and file.stat().st_size <= _LONGEST_TEXT:
        entry["text"] = file.read_text(encoding="utf-8")
    elif file.suffix == ".png":
        entry["image"] = f"get-artifact?{urlencode({'path': name, 'run_uuid': run_id})}"
    return entry
