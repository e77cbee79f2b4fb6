"""Style transfer beside the paper's model, an ablation, controls and other systems' outputs.

It prints one JSON object. Runs and scores are kept under --run_dir, and the same command resumes.
Each folder <data_dir>/<dataset>/published/NAME with test.0.tsf and test.1.tsf adds a row.

  python -m experiments.yelp --dataset=yelp --run_dir=runs/yelp
"""

import functools
import json
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.timing import Figures, command, hardware
from experiments.study import Study
from guider import api, cli
from guider.data.tokenizers import Tokenizer
from guider.jobs.style.run import StoredStyleRun
from guider.jobs.style.settings import StyleScoringSettings, StyleSettings
from guider.runs.judge_settings import JudgeSettings
from guider.runs.options import Options, option

PAPER_FLAGS = Path(__file__).parents[1] / "flags/paper/style.cfg"
_APPENDED = {"negative": "awful", "positive": "great"}
_EXAMPLES = 12


class Judging(Options):
    judge_steps: int = option(
        JudgeSettings.default("judge_steps"), "The most steps of each judge.", low=1
    )


class Comparison(Study):
    def __init__(self, options: dict[str, Any], judging: dict[str, Any]) -> None:
        self.options, self.settings = options, StyleSettings.create(options)
        super().__init__(self.settings.run_dir or "runs/yelp", self.settings.lasting() | judging)
        self.judging: dict[str, Any] = judging | {"judge_dir": self.root / "judges"}
        self.run = self._trained("guider", {})
        self.sources = self.run.stored.sources("test")

    def _trained(self, name: str, changes: dict[str, Any]) -> Any:
        options = StoredStyleRun.in_effect(changes | self.options | {"run_dir": self.root / name})
        return api.load(api.train(**options), "style")

    def model(self, name: str, changes: dict[str, Any], checkpoint: str) -> dict[str, Any]:
        run = api.load(self._trained(name, changes).run_dir, "style", checkpoint=checkpoint)
        every = slice(None, None, -(-len(self.sources.sentences) // _EXAMPLES))
        sentences = self.sources.sentences[every]
        pairs = zip(sentences, run.transferrer(sentences, self.sources.targets[every]), strict=True)
        stages = run.stored.folder.read_progress().stages.values()
        return {
            **run.evaluate(**self.judging),
            "dev": run.evaluate(**self.judging, split="valid"),
            "training_minutes": sum(stage.seconds for stage in stages) / 60,
            "examples": [list(map(" ".join, pair)) for pair in pairs],
        }

    def control(self, appends: bool) -> dict[str, Any]:
        """The source itself, or with one word of the target's sentiment after it."""
        words = [[_APPENDED[self.run.styles[label - 1]]] for label in self.sources.targets]
        outputs = [s + w * appends for s, w in zip(self.sources.sentences, words, strict=True)]
        return self.run.judge(outputs, StyleScoringSettings.create(self.judging))

    def timed(self, count: int) -> Figures:
        """The whole command, on training sentences written as raw text."""
        text, decode = self.run.stored.training_text().texts, self.run.stored.vocabulary.decode
        lines = (Tokenizer().join(decode(text[row % len(text)].tolist())) for row in range(count))
        with tempfile.TemporaryFile() as file:
            file.write("\n".join(map(str.capitalize, lines)).encode())
            file.seek(0)
            flags = f"--run_dir={self.run.run_dir}", f"--to={self.run.styles[0]}"
            # Not its peak memory, which a child inherits from this large process.
            return {"seconds": command("guider.transfer", *flags, stdin=file)["seconds"]}

    def published(self, folder: Path) -> dict[str, Any]:
        files = ",".join(str(folder / f"test.{style}.tsf") for style in (0, 1))
        return self.run.evaluate(**self.judging, samples=files)


def _run(values: cli.Values) -> None:
    judging, paper = cli.take(values, Judging), dict[str, Any]()
    cli.run(paper.update, None, [StyleSettings], [f"--flagfile={PAPER_FLAGS}"])
    study = Comparison(values, judging)
    rows = {
        "guider": functools.partial(study.model, "guider", {}, "transfer"),
        "before_rl": functools.partial(study.model, "guider", {}, "pretrain"),
        "no_guider": functools.partial(
            study.model, "no_guider", {"model": "no_guider"}, "transfer"
        ),
        "paper_model": functools.partial(study.model, "paper_model", paper, "pretrain"),
        "copy": functools.partial(study.control, False),
        "append_word": functools.partial(study.control, True),
        "transfer_1": functools.partial(study.timed, 1),
        "transfer_100000": functools.partial(study.timed, 100_000),
    }
    folders = sorted(Path(study.settings.data_dir, study.settings.data_name).glob("published/*/"))
    results = {name: study.scores(name, measure) for name, measure in rows.items()} | {
        "published": {
            f.name: study.scores(f"published_{f.name}", functools.partial(study.published, f))
            for f in folders
        },
        "settings": study.settings.lasting(),
        "data": study.run.stored.data,
        "hardware": f"{hardware()}, {study.run.precision}",
    }
    print(json.dumps(results, indent=1, ensure_ascii=False))


if __name__ == "__main__":
    cli.run(_run, __doc__, [StyleSettings, Judging])
