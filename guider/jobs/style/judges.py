"""The judges of style transfer. They are trained apart, and no transfer model ever sees them."""

import keras

from guider.engine.cluster import Cluster
from guider.jobs.style.run import StoredStyleRun
from guider.judges.fitting import SEED, Home, JudgeTrainingSettings, fit, split_for_fitting
from guider.judges.sentence_judges import Classifier, JudgeTraining, LanguageModel
from guider.nn.layers import Network
from guider.runs.judge_settings import JudgeSettings

_CLASSIFIER_SIZE, _LANGUAGE_MODEL_SIZE = 384, 256


class StyleJudges(Network):
    def __init__(self, run: StoredStyleRun, settings: JudgeSettings) -> None:
        super().__init__("judges")
        keras.utils.set_random_seed(SEED)
        words, styles = len(run.vocabulary), len(run.styles)
        self.classifier = Classifier("judge_classifier", words, styles, _CLASSIFIER_SIZE)
        self.language_model = LanguageModel("judge_language_model", words, 0, _LANGUAGE_MODEL_SIZE)

        def stages(cluster: Cluster) -> list[JudgeTraining]:
            parts = split_for_fitting(run.training_text())
            return [
                JudgeTraining(judge, *parts, settings.judge_steps, cluster)
                for judge in (self.classifier, self.language_model)
            ]

        training = JudgeTrainingSettings(judge_steps=settings.judge_steps)
        fit(self, stages, training, Home.of(run, settings))
