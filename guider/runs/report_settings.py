"""The settings of guider.report and guider.compare."""

from guider.runs.options import Options, idle_if, option, path_option
from guider.runs.settings import SamplingSettings


class PageSettings(Options):
    output: str = path_option(
        "report.html", "The page to write. It replaces only an earlier report."
    )
    images: str | None = path_option(
        None, "A folder of the held-out pictures, to show with captions."
    )


class SheetSettings(SamplingSettings):
    rating_sheet: str | None = path_option(
        None, "In place of a page, write this blind CSV sheet of text runs' or files' sentences."
    )
    num_samples: int = option(100, "Sentences from each run or file.", low=1, high=100_000)
    at_self_bleu: float | None = option(
        None, "Sample each run where its self-BLEU-4 is this, in sets of 500.", low=0, high=1
    )
    encoding: str | None = option(None, "The files' encoding; by default detected.")

    def unused(self) -> dict[str, str]:
        return idle_if(self.at_self_bleu is not None, "with --at_self_bleu", "temperature")


class RatingSettings(Options):
    rating_key: str | None = path_option(
        None, "In place of a page, average completed sheets, given the .key.json beside the first."
    )
    encoding: str | None = option(None, "The files' encoding; by default detected.")


class CompareSettings(Options):
    baseline: str | None = option(
        None,
        "The method that the others are compared with, or one of its runs; by default the first.",
    )
    scores: str = option("", "Those to show; by default the job's usual ones.", kind="list")


class TableFormat(Options):
    format: str = option("text", "Of the tables.", choices=("text", "csv", "markdown", "latex"))
