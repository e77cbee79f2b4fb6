"""A trained style-transfer model, opened from its run folder."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from guider import keywords
from guider.data.examples import read_texts
from guider.data.in_memory import as_files
from guider.data.labelled import Documents
from guider.data.saving import new_file, write_new_files
from guider.data.sentences import Sentences, Words
from guider.engine.trained import TrainedRun
from guider.errors import UserError
from guider.jobs.style.decoding import Transferrer
from guider.jobs.style.facts import Facts
from guider.jobs.style.judges import StyleJudges
from guider.jobs.style.markers import Markers
from guider.jobs.style.model import StyleModel
from guider.jobs.style.outside import OutsideJudges
from guider.jobs.style.policy import TransferPolicy, held_out_inputs
from guider.jobs.style.rewriting import Lexicon, rewritten_words
from guider.jobs.style.run import Sources, StoredStyleRun, read_aligned, read_by_style
from guider.jobs.style.settings import KeepSettings, StyleScoringSettings, TransferSettings
from guider.metrics.transfer import content_scores, corpus_bleu, formless
from guider.results import Output, StyleScores
from guider.runs.documented import with_keywords
from guider.runs.rewards import Rewards
from guider.runs.samples import Sample

_LINES_AT_ONCE = 8192


def _in_parts(lines: Iterable[str]) -> Iterator[list[str]]:
    if isinstance(lines, str):
        raise UserError("transfer takes a list of lines, not one string or a file name.")
    rest = iter(lines)
    return iter(lambda: list(itertools.islice(rest, _LINES_AT_ONCE)), [])


def _as_file(lines: Iterable[str]) -> str:
    return "".join(" ".join(line.split()) + "\n" for line in lines)


class TrainedStyle(TrainedRun[StoredStyleRun, StyleModel]):
    def __init__(self, stored: StoredStyleRun, checkpoint: str, precision: str = "auto") -> None:
        super().__init__(stored, checkpoint, precision)
        self.styles, self._lexicon = stored.styles, Lexicon(stored.vocabulary, stored.tokenizer)
        markers = Markers(stored.training_text(), len(stored.vocabulary), len(self.styles))
        self._facts = Facts(self._lexicon, markers)
        self.transferrer = Transferrer(
            self.model.rewriter, self._facts, self.settings.keep_facts, self.precision
        )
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
        parts, settings = _in_parts(lines), TransferSettings.create(options)
        label = self.stored.style_id(settings.to)
        return (line for part in parts for line in self._transferred(part, label, settings))

    @with_keywords(TransferSettings)
    def transfer_scored(
        self, lines: Iterable[str], **options: Unpack[keywords.Transfer]
    ) -> Iterator[Output]:
        """As `stream`, with the probability of the new style under the run's own classifier."""
        settings = TransferSettings.create(options)
        label = self.stored.style_id(settings.to)
        for part in _in_parts(lines):
            written = self._transferred(part, label, settings)
            # The classifier has read nothing longer, and a batch is as wide as its longest row.
            most = self.settings.max_length
            words = [words[:most] for words in self._lexicon.as_in_training(written)]
            found = self.model.critics.classifier.over(self._encoded(words, label))
            for line, text, score in zip(part, written, np.exp(found[:, 0]).tolist(), strict=True):
                yield Output(line, text, score if text else None)

    def _encoded(self, sentences: Sequence[Words], labels: np.ndarray | int) -> Documents:
        text = Sentences.from_ids(map(self._lexicon.encode, sentences))
        return Documents(text, np.broadcast_to(labels, len(text)))

    def _transferred(self, lines: list[str], label: int, keeping: KeepSettings) -> list[str]:
        longest = self.stored.data["longest_sentence"]
        typed = [list(self._lexicon.sentences(line, longest)) for line in lines]
        words = [sentence.words for line in typed for sentence in line]
        rewritings = iter(self.transferrer.rewritings(words, np.full(len(words), label), keeping))
        join = self.stored.tokenizer.separator.join
        return [join(s.rewritten(next(rewritings)) for s in line) for line in typed]

    def examine(
        self, options: dict[str, Any], rewards: Rewards | None
    ) -> tuple[dict[str, Any], list[Sample]]:
        settings, stored = StyleScoringSettings.create(options), self.stored
        if settings.sources:
            return self._examine_sources(Path(settings.sources), settings), []
        sources, count = stored.sources(settings.split), len(self.styles)
        names = [f"{settings.export}.{style}" for style in self.styles if settings.export]
        exports = [new_file(name, "--export") for name in names]
        samples, files = settings.files("samples"), settings.files("references")
        if len(samples) not in (0, count) or len(files) % count:
            flag = "--references" if len(files) % count else "--samples"
            raise UserError(
                f"{flag} takes one file for each source style: {', '.join(self.styles)}."
            )
        references = [
            read_by_style(files[first : first + count], sources.labels, settings.encoding)
            for first in range(0, len(files), count)
        ]
        if samples:
            lines = read_by_style(samples, sources.labels, settings.encoding)
            outputs = self._lexicon.as_in_training(lines, sources.sentences)
            origin: dict[str, Any] = {}
        else:
            rewritings = self.transferrer.rewritings(sources.sentences, sources.targets, settings)
            pairs = list(zip(sources.sentences, rewritings, strict=True))
            outputs = [rewritten_words(*pair) for pair in pairs]
            lines = [self._lexicon.as_typed(words).rewritten(new) for words, new in pairs]
            inputs = held_out_inputs(sources, self._lexicon, stored.data["longest_sentence"])
            origin = self.origin() | self.policy_scores(inputs, rewards)
            origin["reconstruction_bleu"] = self._reconstruction_bleu(sources)
        scores = origin | self.judge(outputs, settings)
        scores |= self._reference_scores(outputs, references, sources.sentences)
        # Written last, so that a failed scoring leaves nothing to block its retry.
        write_new_files(
            {
                path: _as_file(itertools.compress(lines, sources.labels == label))
                for label, path in enumerate(exports, 1)
            }
        )
        return scores, sources.shown(outputs, self.styles, stored.tokenizer)

    def _reconstruction_bleu(self, sources: Sources) -> float:
        """Under each sentence's own label: how much the model can keep, with no help."""
        sentences, unaided = sources.sentences, KeepSettings(keep_facts=False)
        rewritings = self.transferrer.rewritings(sentences, sources.labels, unaided)
        outputs = list(map(rewritten_words, sentences, rewritings))
        return content_scores(formless(outputs), formless(sentences))["source_bleu"]

    def _examine_sources(self, path: Path, settings: StyleScoringSettings) -> dict[str, Any]:
        """The user's own sentences, whose styles are not known."""
        label, encoding = self.stored.style_id(settings.to), settings.encoding
        export = new_file(settings.export, "--export") if settings.export else None
        texts = read_texts(path, encoding=encoding, layout="lines")
        if not (lines := [line for line in texts if self.stored.tokenizer.split(line)]):
            raise UserError(f"{path} is empty.")
        samples, references = (
            [read_aligned(file, len(lines), encoding) for file in settings.files(flag)]
            for flag in ("samples", "references")
        )
        if samples[1:]:
            raise UserError("With --sources, --samples takes one file.")
        written = samples[0] if samples else self._transferred(lines, label, settings)
        sources = self._lexicon.as_in_training(lines)
        outputs = self._lexicon.as_in_training(written, sources)
        scores = self._judged(outputs, sources, label, settings)
        write_new_files({export: _as_file(written)} if export else {})
        return scores | self._reference_scores(outputs, references, sources)

    def _reference_scores(
        self, outputs: Sequence[Words], writers: list[list[str]], sources: Sequence[Words]
    ) -> dict[str, float]:
        words = (formless(self._lexicon.as_in_training(lines, sources)) for lines in writers)
        references = list(zip(*words, strict=True))
        if not all(map(any, references)):
            raise UserError("--references must have a rewriting of every sentence.")
        return {"reference_bleu": corpus_bleu(formless(outputs), references)} if writers else {}

    def judge(self, outputs: Sequence[Words], settings: StyleScoringSettings) -> dict[str, Any]:
        """Scores one transfer of each held-out sentence, whatever wrote it."""
        stored, split = self.stored, settings.split
        sources, human = stored.sources(split), list(map(formless, stored.references(split)))
        real = self._encoded(sources.sentences, sources.labels)
        classifier = self._judges(settings.judging()).classifier
        return {
            "split": split,
            **self._judged(outputs, sources.sentences, sources.targets, settings, sources.labels),
            **({"reference_bleu": corpus_bleu(formless(outputs), human)} if human else {}),
            "judge_accuracy": float(classifier.agrees(real).mean()),
        }

    def _judged(
        self,
        outputs: Sequence[Words],
        sources: Sequence[Words],
        targets: np.ndarray | int,
        settings: StyleScoringSettings,
        labels: np.ndarray | None = None,
    ) -> dict[str, Any]:
        outside = OutsideJudges(self.stored, settings) if settings.outside else None
        judges, written = self._judges(settings.judging()), self._encoded(outputs, targets)
        # A blank line has no style, whatever the classifier makes of it.
        right = judges.classifier.agrees(written) & (written.texts.lengths > 0)
        return {
            "num_sentences": len(outputs),
            "train_texts": self.stored.data["train_texts"],
            "accuracy": float(right.mean()),
            **content_scores(formless(outputs), formless(sources)),
            **self._facts.shares_kept(outputs, sources),
            "perplexity": judges.language_model.perplexity(written),
            # That model reads no label.
            "source_perplexity": judges.language_model.perplexity(self._encoded(sources, targets)),
            **(outside.scores(outputs, sources, targets, labels) if outside else {}),
        }
