"""A trained style-transfer model, opened from its run folder."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Unpack

import numpy as np

from guider import keywords
from guider.data.files import user_path
from guider.data.in_memory import as_files
from guider.data.labelled import Documents
from guider.data.saving import new_file, write_new_files
from guider.data.sentences import Sentences, Words
from guider.engine.trained import TrainedRun
from guider.errors import UserError
from guider.jobs.style.decoding import Transferrer
from guider.jobs.style.judges import StyleJudges
from guider.jobs.style.model import StyleModel
from guider.jobs.style.policy import TransferPolicy, held_out_inputs
from guider.jobs.style.rewriting import Lexicon
from guider.jobs.style.run import StoredStyleRun, read_by_style
from guider.jobs.style.settings import StyleScoringSettings, TransferSettings
from guider.metrics.transfer import content_scores, corpus_bleu, formless
from guider.results import StyleScores
from guider.runs.documented import with_keywords
from guider.runs.rewards import Rewards
from guider.runs.samples import Sample

_LINES_AT_ONCE = 8192


class TrainedStyle(TrainedRun[StoredStyleRun, StyleModel]):
    def __init__(self, stored: StoredStyleRun, checkpoint: str, precision: str = "auto") -> None:
        super().__init__(stored, checkpoint, precision)
        self.styles, self._lexicon = stored.styles, Lexicon(stored.vocabulary, stored.tokenizer)
        self.transferrer = Transferrer(self.model.rewriter, self._lexicon, self.precision)
        self._judges = functools.cache(functools.partial(StyleJudges, stored))

    def build_model(self) -> StyleModel:
        return StyleModel(self.settings, len(self.stored.vocabulary), len(self.stored.styles))

    def as_policy(self, model: StyleModel) -> TransferPolicy:
        return TransferPolicy(model.rewriter)

    @with_keywords(StyleScoringSettings)
    def evaluate(self, **options: Unpack[keywords.EvaluateStyle]) -> StyleScores:
        """Judges its transfers of the held-out sentences, or another system's `samples`."""
        with as_files(options, ()) as flags:
            return self._evaluate(flags)

    @with_keywords(TransferSettings)
    def transfer(self, lines: Iterable[str], **options: Unpack[keywords.Transfer]) -> list[str]:
        """One line for each of `lines`, in the style `to`."""
        return list(self.stream(lines, **options))

    @with_keywords(TransferSettings)
    def stream(self, lines: Iterable[str], **options: Unpack[keywords.Transfer]) -> Iterator[str]:
        """As `transfer`, in constant memory."""
        if isinstance(lines, str):
            raise UserError("transfer takes a list of lines, not one string or a file name.")
        label, rest = self.stored.style_id(TransferSettings.create(options).to), iter(lines)
        parts = iter(lambda: list(itertools.islice(rest, _LINES_AT_ONCE)), [])
        return (line for part in parts for line in self._transferred(part, label))

    def _transferred(self, lines: list[str], label: int) -> list[str]:
        longest = self.stored.data["longest_sentence"]
        typed = [list(self._lexicon.sentences(line, longest)) for line in lines]
        words = [sentence.words for line in typed for sentence in line]
        rewritings = iter(self.transferrer.rewritings(words, np.full(len(words), label)))
        join = self.stored.tokenizer.separator.join
        return [join(s.rewritten(next(rewritings)) for s in line) for line in typed]

    def examine(
        self, options: dict[str, Any], rewards: Rewards | None
    ) -> tuple[dict[str, Any], list[Sample]]:
        settings, stored = StyleScoringSettings.create(options), self.stored
        sources = stored.sources(settings.split)
        names = [f"{settings.export}.{style}" for style in self.styles if settings.export]
        exports = [new_file(name, "--export") for name in names]
        if settings.samples:
            files = [user_path(name.strip()) for name in settings.samples.split(",")]
            if len(files) != len(self.styles):
                raise UserError(
                    f"--samples takes one file for each source style: {', '.join(self.styles)}."
                )
            given = read_by_style(files, sources.labels, settings.encoding)
            outputs = self._lexicon.as_in_training(given, sources.sentences)
            origin: dict[str, Any] = {}
        else:
            outputs = self.transferrer(sources.sentences, sources.targets)
            inputs = held_out_inputs(sources, self._lexicon, stored.data["longest_sentence"])
            origin = self.origin() | self.policy_scores(inputs, rewards)
        scores = origin | self.judge(outputs, settings)
        # Written last, so that a failed scoring leaves nothing to block its retry.
        lines = [stored.tokenizer.join(words) + "\n" for words in outputs]
        write_new_files(
            {
                path: "".join(itertools.compress(lines, sources.labels == label))
                for label, path in enumerate(exports, 1)
            }
        )
        return scores, sources.shown(outputs, self.styles, stored.tokenizer)

    def judge(self, outputs: Sequence[Words], settings: StyleScoringSettings) -> dict[str, Any]:
        """Scores one transfer of each held-out sentence, whatever wrote it."""
        stored, split = self.stored, settings.split
        sources, human = stored.sources(split), list(map(formless, stored.references(split)))
        judges = self._judges(settings.judging())

        def encoded(sentences: Sequence[Words], labels: np.ndarray) -> Documents:
            return Documents(Sentences.from_ids(map(self._lexicon.encode, sentences)), labels)

        real = encoded(sources.sentences, sources.labels)
        written = encoded(outputs, sources.targets)
        # A blank line has no style, whatever the classifier makes of it.
        right = judges.classifier.agrees(written) & (written.texts.lengths > 0)
        return {
            "split": split,
            "num_sentences": len(outputs),
            "train_texts": stored.data["train_texts"],
            "accuracy": float(right.mean()),
            **content_scores(formless(outputs), formless(sources.sentences)),
            **({"reference_bleu": corpus_bleu(formless(outputs), human)} if human else {}),
            "perplexity": judges.language_model.perplexity(written),
            "source_perplexity": judges.language_model.perplexity(real),
            "judge_accuracy": float(judges.classifier.agrees(real).mean()),
        }
