"""One HTML page for any runs, with no script and nothing to fetch."""

import base64
import io
from collections.abc import Mapping, Sequence
from pathlib import Path

import jinja2
from PIL import Image

from guider.data.pictures import Picture, pictures_in, pixels
from guider.data.saving import check_suffix, write_text
from guider.data.spacing import bare
from guider.errors import UserError
from guider.reporting import plots, seeds
from guider.reporting.comparison import Comparison
from guider.reporting.summaries import Group, Presentation, read_groups
from guider.reporting.tables import sweep_table
from guider.runs.samples import SHOWN, Sample, stretches

_MARK = '<meta name="generator" content="guider.report">'


def _embedded(data: bytes, kind: str = "svg+xml") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def _thumbnail(picture: Picture) -> str:
    with io.BytesIO() as file:
        Image.fromarray(pixels(picture.name, picture.read(), keep_shape=True)).save(file, "JPEG")
        return _embedded(file.getvalue(), "jpeg")


def _trade_off(group: Group) -> bytes | None:
    if not (sweeps := group.sweeps):
        return None
    real = list(sweeps.values())[-1]["real_text"]
    quoted = {name: row for name, row in group.published[0].items() if name == "GMGAN"}
    return plots.quality_and_diversity({k: v["sweep"] for k, v in sweeps.items()}, real, quoted)


def _over_seeds(group: Group) -> Comparison | str | None:
    """If any runs differ only by their seed: their comparison, or why there is none."""
    if len({run.description["settings"]["seed"] for run in group.runs}) < 2:
        return None
    try:
        return seeds.compare(group)
    except UserError as error:
        return str(error)


def write_page(
    runs: Sequence[Path], output: Path, images: Path | None, jobs: Mapping[str, Presentation]
) -> None:
    """Replaces `output` only if it is an earlier report."""
    if output.exists():
        with output.open("rb") as file:
            if _MARK.encode() not in file.read(200):
                raise UserError(f"{output} exists and is not a report. Choose another --output.")
    check_suffix(output, "--output", ".html", ".htm")
    groups, found = read_groups(runs, jobs), pictures_in(images) if images else []
    pictures = {p.name.rpartition("/")[2]: p for p in found} | {p.name: p for p in found}

    def illustrated(samples: Sequence[Sample]) -> list[tuple[Sample, str | None]]:
        pairs = [(s, pictures.get(s["image"].rpartition("/")[2])) for s in samples]
        pairs = [(s, pictures.get(s["image"], picture)) for s, picture in pairs]
        chosen = [pair for pair in pairs if pair[1]] or pairs
        return [(s, picture and _thumbnail(picture)) for s, picture in chosen[:SHOWN]]

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."), autoescape=True, trim_blocks=True
    )
    environment.filters.update(
        embedded=_embedded, trade_off=_trade_off, learning_curves=plots.learning_curves,
        sweep_table=sweep_table, illustrated=illustrated, stretches=stretches, zip=zip, bare=bare,
        over_seeds=_over_seeds,
    )  # fmt: skip
    write_text(output, environment.get_template("page.html").render(groups=groups, mark=_MARK))
