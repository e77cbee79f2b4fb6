"""What the Python interface returns. Scores are plain dicts, whose keys these types list."""

from typing import NamedTuple, TypedDict


class Origin(TypedDict, total=False):
    model: str
    stage: str
    step: int
    split: str


class PolicyScores(Origin, total=False):
    reward: float
    reward_name: str
    validation_reward: float
    policy_kl: float
    policy_loss: float
    nll: float


class SampleScores(TypedDict, total=False):
    bleu_2: float
    bleu_3: float
    bleu_4: float
    bleu_5: float
    self_bleu_2: float
    self_bleu_3: float
    self_bleu_4: float
    self_bleu_5: float
    all_self_bleu_2: float
    all_self_bleu_3: float
    all_self_bleu_4: float
    all_self_bleu_5: float
    distinct_share: float
    mean_length: float
    copy_rate: float
    temperature: float
    lm_score: float
    reverse_lm_score: float
    nll_oracle: float
    nll_test: float
    pretrained_nll: float
    frechet_distance: float
    mauve: float
    two_sample_accuracy: float
    judged_samples: int
    lm_judge: str
    embedding_judge: str
    real_text: "SampleScores"
    num_samples: int
    num_references: int
    self_bleu_samples: int
    self_bleu_sets: int
    empty_samples: int
    tokenizer: str
    by_character: bool
    lowercase: bool


class TextScores(SampleScores, PolicyScores, total=False):
    train_sentences: int
    train_sha256: str
    importance_samples: int
    top_p: float
    at_self_bleu: float
    judge_steps: int
    tokens: str
    nll_per_character: float
    perplexity: float
    unknown_share: float
    kl: float
    guider_cosine: float
    copy_cosine: float
    direction_cosine: float
    live_features: float
    reward_real: float
    reward_shuffled: float
    reward_random: float
    reward_repeated: float
    late_reward_real: float
    late_reward_shuffled: float
    late_reward_random: float
    late_reward_repeated: float
    sweep: list[SampleScores]


class CaptionScores(PolicyScores, total=False):
    train_images: int
    num_images: int
    beam_size: int
    by_character: bool
    extractor: str | None
    features: str
    bleu_1: float
    bleu_1_low: float
    bleu_1_high: float
    bleu_2: float
    bleu_2_low: float
    bleu_2_high: float
    bleu_3: float
    bleu_3_low: float
    bleu_3_high: float
    bleu_4: float
    bleu_4_low: float
    bleu_4_high: float
    rouge_l: float
    rouge_l_low: float
    rouge_l_high: float
    cider: float
    cider_low: float
    cider_high: float
    meteor: float
    pretrained_nll: float
    real_pretrained_nll: float
    lm_judge: str
    unfinished_share: float
    distinct_share: float
    mean_length: float


class StyleScores(PolicyScores, total=False):
    num_sentences: int
    train_texts: int
    accuracy: float
    source_bleu: float
    reference_bleu: float
    length_ratio: float
    unchanged_share: float
    facts_kept: float
    neutral_kept: float
    perplexity: float
    source_perplexity: float
    judge_accuracy: float
    reconstruction_bleu: float
    outside_accuracy: float
    real_outside_accuracy: float
    style_judge: str
    pretrained_nll: float
    real_pretrained_nll: float
    lm_judge: str


class FillScores(PolicyScores, total=False):
    train_texts: int
    num_windows: int
    span: int
    guidance: float
    lm_perplexity: float
    infill_perplexity: float
    sample_perplexity: float
    unique_2grams: float
    unique_3grams: float
    unique_4grams: float
    real_sample_perplexity: float
    real_unique_2grams: float
    real_unique_3grams: float
    real_unique_4grams: float
    discriminator_loss: float
    discriminator_accuracy: float
    discriminator_accuracy_after_unknown: float
    discriminator_accuracy_elsewhere: float
    classifier_accuracy: float
    classifier_accuracy_whole_texts: float
    label_agreement: float
    label_control: float
    augmented_classifier_accuracy: float


class Estimate(TypedDict):
    """Of one score, over a method's seeds. The interval is for the difference, at 95%."""

    method: str
    score: str
    seeds: int
    mean: float
    deviation: float | None
    difference: float | None
    low: float | None
    high: float | None


class Rating(TypedDict):
    mean: float
    standard_error: float | None
    sentences: int
    ratings: int


class SentenceScore(NamedTuple):
    """The lists have an entry for each token, and a last one for the end of the sentence."""

    text: str
    tokens: list[str]
    log_likelihood: float  # in nats; with a latent code, a lower bound
    token_log_likelihoods: list[float]
    unknown_tokens: int
    discriminator: float | None  # its probability that the sentence is real
    feature_rewards: list[float] | None  # the guider paper's equation 10
    reward: float | None  # the user's own
    token_rewards: list[float] | None


class Output(NamedTuple):
    """What a model wrote, and what from."""

    input: str
    output: str
    score: float | None  # a log likelihood in nats; of a transfer, its style's probability
