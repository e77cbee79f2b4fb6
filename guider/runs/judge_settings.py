"""The settings of the models that judge other models' text."""

from guider.runs.options import Options, idle_if, option, path_option


class JudgeSettings(Options):
    judge_dir: str | None = path_option(
        None, "Where the judges are trained once and kept; by default <run_dir>/judges."
    )
    judge_steps: int = option(3000, "The most steps of each judge.", low=1)

    def judging(self) -> "JudgeSettings":
        """Only these settings, by which opened judges can be remembered."""
        return JudgeSettings(judge_dir=self.judge_dir, judge_steps=self.judge_steps)


class FluencySettings(Options):
    outside: bool = option(False, "Add the scores of pretrained models; it needs the judges extra.")
    lm_judge: str = option(
        "openai-community/gpt2", "The GPT-2 that scores fluency: a hub name or a folder."
    )

    def unused(self) -> dict[str, str]:
        return super().unused() | idle_if(not self.outside, "without --outside", "lm_judge")


class OutsideSettings(FluencySettings):
    embedding_judge: str = option(
        "sentence-transformers/all-MiniLM-L12-v2", "Likewise the BERT that embeds sentences."
    )
    judged_samples: int = option(2000, "The most sentences that they read of each kind.", low=40)

    def unused(self) -> dict[str, str]:
        names = "embedding_judge judged_samples"
        return super().unused() | idle_if(not self.outside, "without --outside", names)


CLASSIFIER_DESIGN = (
    "classifier_size classifier_layers classifier_dropout classifier_learning_rate "
    "classifier_batch_size"
)


class ClassifierSettings(Options):
    classifier_steps: int = option(2000, "The most steps of each classifier.", low=0)
    classifier_size: int = option(96, "Its GRUs.", low=1, high=8192)
    classifier_layers: int = option(1, "Its GRU layers.", low=1, high=8)
    classifier_dropout: float = option(0.4, "Its dropout.", low=0, high=0.95)
    classifier_learning_rate: float = option(3e-3, "Its peak rate.", low=0, high=1)
    classifier_batch_size: int = option(128, "Its batch.", low=2, high=65_536)
