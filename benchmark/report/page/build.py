"""From the summaries of a folder's tables to its index.html."""

import base64
import gzip
import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ....datasets.storage.files import write_text
from ...outputs import first_line, not_ours
from ..figures.plotting import caption_file
from .trials import trials_in

HERE = Path(__file__).parent
PAGE, SUMMARIES = "index.html", Path("records/summaries")
FIRST_LINE = "<!doctype html><!-- Written by sugarbench, and written again by every run in this folder. -->"
LAYOUT = 1  # raised when a summary's fields change, so that an older one is passed over
PICTURE_WIDTH, PICTURE_COLOURS = 1400, 64


def require_ours(out: Path) -> None:
    """Refuse an index.html in `out` that sugarbench did not write."""
    if (out / PAGE).exists() and first_line(out / PAGE) != FIRST_LINE:
        raise not_ours(out / PAGE, "--out")


def save_summary(out: Path, summary: dict[str, Any]) -> None:
    """Keep it for this and later pages. The newest table comes first on them."""
    others = [each["order"] for each in read_summaries(out) if each["name"] != summary["name"]]
    text = json.dumps(summary | {"layout": LAYOUT, "order": max(others, default=0) + 1}, allow_nan=False)
    write_text(out / SUMMARIES / f"{summary['name']}.summary", text)


def read_summaries(out: Path) -> list[dict[str, Any]]:
    """Of the tables that were made in `out` and are still there, the newest first."""
    summaries = []
    for path in (out / SUMMARIES).glob("*.summary"):
        try:
            summary = json.loads(path.read_bytes())
        except ValueError:  # the table's next run writes it again
            continue
        if summary.get("layout") == LAYOUT and (out / f"{path.stem}.csv").exists():
            summaries.append(summary)
    return sorted(summaries, key=lambda summary: -summary["order"])


def write_page(out: Path, title: str = "Results", findings: Sequence[str] = ()) -> Path:
    """The page opens with any `findings`, and then with each table's headline."""
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    tables = read_summaries(out)
    for table in tables:
        del table["standings"]
        pictures = [out / Path(name).name for name in table["figures"]]
        table["figures"] = [_picture(path) for path in pictures if path.exists()]
    jobs = {key: job for table in tables for key, job in table.pop("jobs").items()}
    templates = Environment(loader=FileSystemLoader(HERE), autoescape=True, undefined=StrictUndefined)
    data = {"tables": tables, "jobs": jobs, "trials": list(trials_in(out).values())}
    html = templates.get_template("index.html.jinja").render(
        title=title,
        findings=findings,
        data=data,
        packed=_packed(data),
        files={name: (HERE / name).read_text(encoding="utf-8") for name in ("page.css", "chart.min.js", "page.js")},
    )
    write_text(out / PAGE, f"{FIRST_LINE}\n{html}\n")
    return out / PAGE


def _packed(data: dict[str, Any]) -> str:
    """Gzipped JSON in base64, which is less than half the size of the JSON."""
    text = json.dumps(data, separators=(",", ":"))
    return base64.b64encode(gzip.compress(text.encode(), mtime=0)).decode()


def _picture(path: Path) -> dict[str, str]:
    """With few colours, which makes it a fifth of the size."""
    from PIL import Image

    with Image.open(path) as opened:
        picture = opened.convert("RGB")
    picture.thumbnail((PICTURE_WIDTH, 4 * PICTURE_WIDTH))
    small = io.BytesIO()
    picture.quantize(PICTURE_COLOURS, Image.Quantize.FASTOCTREE).save(small, "PNG", optimize=True)
    caption = caption_file(path).read_text(encoding="utf-8").strip() if caption_file(path).exists() else path.name
    return {"source": f"data:image/png;base64,{base64.b64encode(small.getvalue()).decode()}", "caption": caption}
