"""The choices behind the text-generation tables, besides the models' own settings."""

from guider.jobs.text.settings import RunScoringSettings
from guider.runs.judge_settings import OutsideSettings
from guider.runs.options import changed, option, path_option

# fmt: off


class Design(OutsideSettings):
    table: str = option(
        "methods", "Which to fill.", choices=("rates", "variants", "methods", "ablation"),
        per_call=True)
    rows: str | None = option(None, "Which to run; by default all.", per_call=True, kind="list")
    output: str | None = path_option(None, "A file. Its other rows are kept.", per_call=True)
    rates: str | None = path_option(
        None, "The output of --table=rates; by default each method has its usual rate.",
        per_call=True)
    seeds: int = option(3, "Of MLE and GMGAN, and on the oracle of all.", low=1, per_call=True)

    search_steps: int = option(200, "The policy steps of each run in --table=rates.", low=1)
    rollout_steps: int = option(300, "--adversarial_steps for the methods with rollouts.", low=1)
    cot_steps: int = option(3000, "Likewise for CoT, which has no pretraining.", low=1)
    mle_dropout: float | None = option(
        None, "For MLE's long run, whose further passes may need more.", low=0, high=0.95)

    at_self_bleu: float | None = option(None, "By default the paper's GMGAN's.", low=0, high=1)
    num_samples: int = changed(RunScoringSettings, "num_samples", 10_000)
    temperatures: str = changed(RunScoringSettings, "temperatures", "0.7,0.85,1")
    judge_steps: int = changed(
        RunScoringSettings, "judge_steps", RunScoringSettings.default("judge_steps"))
