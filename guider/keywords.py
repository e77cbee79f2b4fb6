"""Keywords for editors, written by `python -m tests.write_keywords`."""

from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from typing import Any, TypedDict

from guider.data.in_memory import Data

Code = str | Callable[..., Any] | Iterable[Any] | None


class Train(TypedDict, total=False):
    embedding_size: int
    hidden_size: int
    tie_embeddings: bool
    epochs: int
    learning_rate: float
    dropout: float
    feature_size: int
    window: int
    guider_size: int
    lookahead: int
    gate: str
    order_weight: float
    discount: float
    standardise_rewards: bool
    reward: Code
    run_dir: str | PathLike[str] | None
    init_from: str | PathLike[str] | None
    seed: int
    max_steps: int | None
    max_minutes: float | None
    batch_size: int
    clip_norm: float
    softmax_samples: int
    validate_every: int | None
    keep_validated: bool
    patience: int
    strategy: str
    precision: str
    dataset: str | None
    train_file: Data | None
    valid_file: Data | None
    test_file: Data | None
    data_dir: str | PathLike[str] | None
    encoding: str | None
    tokenizer: str | None
    lowercase: bool | None
    vocab_size: int
    min_count: int
    model: Code
    policy_learning_rate: float
    rl_weight: float
    kl_weight: float
    select_by: str
    generator_steps: int
    discriminator_steps: int
    text_column: str
    layout: str
    task: str
    max_length: int
    generator: Code
    adapter_rank: int
    discriminator: Code
    discriminator_size: int
    discriminator_pretrain_steps: int
    discriminator_learning_rate: float
    adversarial_steps: int
    latent_size: int
    free_nats: float
    feature_span: int
    joint_guider: bool
    average_rewards: bool
    rollouts: int
    goal_size: int
    worker_output_size: int
    ranker_references: int
    rank_sharpness: float
    first_gumbel_temperature: float
    last_gumbel_temperature: float
    argmax_sharpness: float
    discrepancy_weight: float
    reconstruction_weight: float
    policy_steps: int
    file_splits: bool
    images: str | PathLike[str] | None
    features_file: str | PathLike[str] | None
    extractor: str | None
    reward_metric: str
    features: str
    scst_base: str
    image_at_every_word: bool
    tags: int
    tag_size: int
    encoder_steps: int
    image_dropout: float
    baseline: str
    samples_per_image: int
    label_column: str | None
    missing_labels: str | Iterable[Any] | Mapping[str, Any]
    style_files: str | Iterable[Any] | Mapping[str, Any]
    label_shortcut: bool
    content_encoder: str
    code_at_every_word: bool
    shuffle_distance: int
    attention: bool
    style_noise: bool
    keep_facts: bool
    adversary_weight: float
    critic_size: int
    critic_steps: int
    least_pretrain_steps: int
    soft_steps: int
    classifier_weight: float
    gumbel_temperature: float
    tuning_learning_rate: float
    samples_per_sentence: int
    content_weight: float
    fluency_weight: float
    surprise_weight: float
    back_translation: bool
    feature_reward: bool
    alignment_steps: int
    alignment_weight: float


class Prepare(TypedDict, total=False):
    dataset: str | None
    train_file: Data | None
    valid_file: Data | None
    test_file: Data | None
    data_dir: str | PathLike[str] | None
    encoding: str | None
    tokenizer: str | None
    lowercase: bool | None
    vocab_size: int
    min_count: int
    text_column: str
    layout: str
    task: str
    max_length: int
    file_splits: bool
    images: str | PathLike[str] | None
    features_file: str | PathLike[str] | None
    extractor: str | None
    label_column: str | None
    missing_labels: str | Iterable[Any] | Mapping[str, Any]
    style_files: str | Iterable[Any] | Mapping[str, Any]


class Load(TypedDict, total=False):
    checkpoint: str | None
    precision: str
    model: Code
    generator: Code
    discriminator: Code


class Score(TypedDict, total=False):
    self_bleu_samples: int | None
    outside: bool
    lm_judge: str
    embedding_judge: str
    judged_samples: int
    tokenizer: str
    lowercase: bool
    keep_blanks: bool


class ScoreCaptions(TypedDict, total=False):
    meteor: bool
    tokenizer: str


class ExtractFeatures(TypedDict, total=False):
    images: str | PathLike[str] | None
    output: str | PathLike[str] | None
    extractor: str


class Report(TypedDict, total=False):
    output: str | PathLike[str] | None
    images: str | PathLike[str] | None


class Compare(TypedDict, total=False):
    baseline: str | None
    scores: str | Iterable[Any] | Mapping[str, Any]


class RatingSheet(TypedDict, total=False):
    seed: int
    temperature: float
    top_p: float
    rating_sheet: str | PathLike[str] | None
    num_samples: int
    at_self_bleu: float | None
    encoding: str | None


class AverageRatings(TypedDict, total=False):
    rating_key: str | PathLike[str] | None
    encoding: str | None


class Sample(TypedDict, total=False):
    seed: int
    temperature: float
    top_p: float


class Generate(TypedDict, total=False):
    seed: int
    temperature: float
    top_p: float
    prefix: str
    tokens: bool


class ScoreSentences(TypedDict, total=False):
    reward: Code
    importance_samples: int


class EvaluateText(TypedDict, total=False):
    seed: int
    temperature: float
    top_p: float
    self_bleu_samples: int | None
    judge_dir: str | PathLike[str] | None
    judge_steps: int
    outside: bool
    lm_judge: str
    embedding_judge: str
    judged_samples: int
    reward: Code
    num_samples: int
    split: str
    at_self_bleu: float | None
    importance_samples: int
    summary: bool
    sweep: bool
    temperatures: str | Iterable[Any] | Mapping[str, Any]


class Caption(TypedDict, total=False):
    beam_size: int


class EvaluateCaptions(TypedDict, total=False):
    outside: bool
    lm_judge: str
    beam_size: int
    meteor: bool
    reward: Code
    split: str
    export: str | PathLike[str] | None


class Transfer(TypedDict, total=False):
    keep_facts: bool | None
    keep: str | Iterable[Any] | Mapping[str, Any]
    to: str | None


class EvaluateStyle(TypedDict, total=False):
    outside: bool
    lm_judge: str
    keep_facts: bool | None
    keep: str | Iterable[Any] | Mapping[str, Any]
    judge_dir: str | PathLike[str] | None
    judge_steps: int
    reward: Code
    split: str
    sources: Data | None
    to: str | None
    samples: str | Iterable[Any] | Mapping[str, Any]
    references: str | Iterable[Any] | Mapping[str, Any]
    export: str | PathLike[str] | None
    encoding: str | None
    style_judge: str


class TrainMaskGan(TypedDict, total=False):
    text_column: str
    encoding: str | None
    layout: str
    label_column: str | None
    missing_labels: str | Iterable[Any] | Mapping[str, Any]
    run_dir: str | PathLike[str] | None
    init_from: str | PathLike[str] | None
    seed: int
    max_steps: int | None
    max_minutes: float | None
    batch_size: int
    clip_norm: float
    softmax_samples: int
    validate_every: int | None
    keep_validated: bool
    patience: int
    strategy: str
    precision: str
    dataset: str | None
    train_file: Data | None
    valid_file: Data | None
    test_file: Data | None
    data_dir: str | PathLike[str] | None
    tokenizer: str | None
    lowercase: bool | None
    vocab_size: int
    min_count: int
    model: str
    policy_learning_rate: float
    rl_weight: float
    kl_weight: float
    generator_steps: int
    discriminator_steps: int
    labelled_examples: int | None
    objective: str
    stages: str | Iterable[Any] | Mapping[str, Any]
    length: int
    span: int
    first_span: int
    varied_masks: float
    embedding_size: int
    glove_file: str | PathLike[str] | None
    hidden_size: int
    layers: int
    attention: str
    relative_attention: bool
    label_in_decoder: bool
    label_dropout: float
    dropout: float
    lm_steps: int
    generator_pretrain_steps: int
    discriminator_pretrain_steps: int
    adversarial_steps: int
    lm_learning_rate: float
    learning_rate: float
    least_label_rate: float
    discriminator_learning_rate: float
    critic_learning_rate: float
    discount: float
    advantage_clip: float
    stop_on: str
    perplexity_tolerance: float


class Fill(TypedDict, total=False):
    seed: int
    temperature: float
    top_p: float
    guidance: float
    candidates: int
    label: str | None
    num_samples: int
    tokens: bool


class EvaluateFills(TypedDict, total=False):
    classifier_steps: int
    classifier_size: int
    classifier_layers: int
    classifier_dropout: float
    classifier_learning_rate: float
    classifier_batch_size: int
    split: str
    num_windows: int
    span: int | None
    guidance: float
    seed: int


class Augment(TypedDict, total=False):
    seed: int
    temperature: float
    top_p: float
    guidance: float
    candidates: int
    text_column: str
    encoding: str | None
    layout: str
    label_column: str | None
    missing_labels: str | Iterable[Any] | Mapping[str, Any]
    classifier_steps: int
    classifier_size: int
    classifier_layers: int
    classifier_dropout: float
    classifier_learning_rate: float
    classifier_batch_size: int
    input: Data | None
    output: str | PathLike[str] | None
    span: int | None
    copies: int
    filter: bool
