"""Style transfer beside the paper's models, ablations, controls and other systems' outputs.

Each row is written to --output as it finishes, and the same command resumes.
Each folder <data_dir>/<dataset>/published/NAME with test.0.tsf and test.1.tsf adds a row.

  python -m experiments.yelp --dataset=yelp --run_dir=runs/yelp --rows=guider,copy
"""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from benchmarks.results_file import Row, chosen_rows, keep_row
from benchmarks.timing import in_own_process
from experiments.study import Study
from guider import api, cli
from guider.jobs.style.rewriting import rewritten_words
from guider.jobs.style.run import StoredStyleRun
from guider.jobs.style.settings import KeepSettings, StyleScoringSettings, StyleSettings
from guider.runs.judge_settings import FluencySettings, JudgeSettings
from guider.runs.options import changed, option, path_option

if TYPE_CHECKING:
    from guider.jobs.style.trained import TrainedStyle

PAPER_FLAGS = Path(__file__).parents[1] / "flags/paper/style.cfg"
_APPENDED = {"negative": "awful", "positive": "great"}
_EXAMPLES = 50


# Each changes one thing about the default model. The guider's own part is what is left of its
# gain when neither model has the label's shortcut.
_CHANGES: dict[str, Row] = {
    "guider": {},
    "no_guider": {"model": "no_guider"},
    "no_shortcut": {"label_shortcut": False},
    "no_guider_no_shortcut": {"model": "no_guider", "label_shortcut": False},
    "no_style_noise": {"style_noise": False},
    "no_attention": {"attention": False},
    "no_back_translation": {"back_translation": False},
    **{model: {"model": model} for model in ("vae", "cross_align", "cvae")},
}


class Design(FluencySettings):
    judge_steps: int = changed(JudgeSettings, "judge_steps", JudgeSettings.default("judge_steps"))
    rows: str = option("", "Which to run; by default all.", per_call=True, kind="list")
    output: str = path_option("results/yelp.json", "Its other rows are kept.", per_call=True)


def _train(options: Row) -> Path:
    return api.train(**StoredStyleRun.in_effect(options))


class Comparison(Study):
    def __init__(self, options: Row, design: Design) -> None:
        self.options, self.settings = options, StyleSettings.create(options)
        super().__init__(
            self.settings.run_dir or "runs/yelp", self.settings.lasting() | design.lasting()
        )
        self.judging: Row = design.lasting() | {"judge_dir": self.root / "judges"}

    def _trained(self, name: str, changes: Row) -> Path:
        return in_own_process(_train, changes | self.options | {"run_dir": self.root / name})

    @functools.cached_property
    def run(self) -> "TrainedStyle":
        return api.load(self._trained("guider", {}), "style")

    def model(self, name: str, changes: Row, checkpoint: str | None = None, **how: Any) -> Row:
        run = api.load(self._trained(name, changes), "style", checkpoint=checkpoint)
        sources, keeping = run.stored.sources("test"), KeepSettings(**how)
        every = slice(None, None, -(-len(sources.sentences) // _EXAMPLES))
        sentences = sources.sentences[every]
        rewritings = run.transferrer.rewritings(sentences, sources.targets[every], keeping)
        pairs = zip(sentences, map(rewritten_words, sentences, rewritings), strict=True)
        stages = run.stored.folder.read_progress().stages.values()
        return {
            **run.evaluate(**self.judging, **how),
            "dev": run.evaluate(**self.judging, **how, split="valid"),
            "training_minutes": sum(stage.seconds for stage in stages) / 60,
            "examples": [list(map(" ".join, pair)) for pair in pairs],
            "settings": run.settings.lasting(),
            "precision": run.precision,
        }

    def control(self, appends: bool) -> dict[str, Any]:
        """The source itself, or with one word of the target's sentiment after it."""
        sources = self.run.stored.sources("test")
        words = [[_APPENDED[self.run.styles[label - 1]]] for label in sources.targets]
        outputs = [s + w * appends for s, w in zip(sources.sentences, words, strict=True)]
        return self.run.judge(outputs, StyleScoringSettings.create(self.judging))

    def published(self, folder: Path) -> dict[str, Any]:
        files = ",".join(str(folder / f"test.{style}.tsf") for style in (0, 1))
        return dict(self.run.evaluate(**self.judging, samples=files))

    def rows(self) -> dict[str, Callable[[], Row]]:
        paper: Row = {}
        cli.run(paper.update, None, [StyleSettings], [f"--flagfile={PAPER_FLAGS}"])
        row, data = functools.partial, Path(self.settings.data_dir, self.settings.data_name)
        return {
            **{name: row(self.model, name, changes) for name, changes in _CHANGES.items()},
            "before_rl": row(self.model, "guider", {}, "pretrain"),
            "own_edits": row(self.model, "guider", {}, keep_facts=False),
            "paper_model": row(self.model, "paper_model", paper),
            "paper_autoencoder": row(self.model, "paper_model", paper, "pretrain"),
            "copy": row(self.control, False),
            "append_word": row(self.control, True),
            **{f.name: row(self.published, f) for f in sorted(data.glob("published/*/"))},
        }


def _run(values: cli.Values) -> None:
    design = Design.create(cli.take(values, Design))
    study = Comparison(values, design)
    rows = study.rows()
    for name in chosen_rows(design.rows, rows):
        keep_row(Path(design.output), name, study.scores(name, rows[name]))


def main(arguments: Sequence[str] | None = None) -> None:
    cli.run(_run, __doc__, [StyleSettings, Design], arguments)


if __name__ == "__main__":
    main()
