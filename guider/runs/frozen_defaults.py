"""What a setting is in a run that does not name it. Never change a value here.

These are format 1's defaults. A setting that is added later gets the value that does what the code
did without it, whatever its default for new runs.
"""

from typing import Any

# fmt: off
FROZEN_DEFAULTS: dict[str, dict[str, Any]] = {
    "text": {
        "dataset": None, "encoding": None, "tokenizer": None, "lowercase": None,
        "vocab_size": 20000, "min_count": 2, "max_length": 200, "embedding_size": 192,
        "hidden_size": 384, "guider_size": 96, "feature_size": 192, "window": 3, "lookahead": 4,
        "gate": "output", "tie_embeddings": True, "epochs": 10, "learning_rate": 0.007,
        "dropout": 0.25, "order_weight": 1.0, "policy_learning_rate": 0.0002, "discount": 0.25,
        "seed": 0, "batch_size": 128, "clip_norm": 1.0, "softmax_samples": 1000,
        "validate_every": None, "patience": 4, "rl_weight": 0.5, "generator_steps": 4,
        "discriminator_steps": 1, "task": "text", "model": "gmgan", "reward": "both",
        "latent_size": 12, "free_nats": 2.0, "discriminator_size": 256,
        "discriminator_pretrain_steps": 1000, "discriminator_learning_rate": 0.003,
        "adversarial_steps": 1000, "average_rewards": True, "rollouts": 4,
    },
    "caption": {
        "dataset": None, "encoding": None, "tokenizer": None, "lowercase": None,
        "vocab_size": 20000, "min_count": 4, "task": "caption", "max_length": 60,
        "embedding_size": 300, "hidden_size": 512, "guider_size": 256, "feature_size": 300,
        "window": 3, "lookahead": 4, "gate": "output", "tie_embeddings": True, "epochs": 6,
        "learning_rate": 0.0015, "dropout": 0.25, "order_weight": 1.0,
        "policy_learning_rate": 0.0002, "discount": 0.25, "seed": 0, "batch_size": 128,
        "clip_norm": 1.0, "softmax_samples": 1000, "validate_every": None, "patience": 4,
        "rl_weight": 1.0, "model": "gmst", "reward_metric": "cider", "features": "resnet",
        "scst_base": "ae_g", "image_at_every_word": True, "tags": 1000, "tag_size": 256,
        "encoder_steps": 400, "image_dropout": 0.2, "policy_steps": 1500, "baseline": "samples",
        "samples_per_image": 4,
    },
    "style": {
        "dataset": None, "encoding": None, "tokenizer": None, "lowercase": None,
        "vocab_size": 20000, "min_count": 3, "text_column": "text", "label_column": None,
        "task": "style", "max_length": 60, "embedding_size": 192, "hidden_size": 256,
        "guider_size": 128, "feature_size": 192, "window": 3, "lookahead": 4, "gate": "output",
        "tie_embeddings": True, "epochs": 1, "learning_rate": 0.004, "dropout": 0.1,
        "order_weight": 1.0, "policy_learning_rate": 0.0007, "discount": 0.25, "seed": 0,
        "batch_size": 128, "clip_norm": 1.0, "softmax_samples": 0, "validate_every": None,
        "patience": 4, "rl_weight": 0.7, "model": "guider", "attention": True, "style_noise": True,
        "adversary_weight": 0.0, "latent_size": 128, "critic_size": 256, "critic_steps": 1500,
        "least_pretrain_steps": 1400, "policy_steps": 1200, "samples_per_sentence": 4,
        "content_weight": 0.3, "fluency_weight": 0.1,
    },
    "maskgan": {
        "dataset": None, "encoding": None, "tokenizer": None, "lowercase": None,
        "vocab_size": 10000, "min_count": 2, "text_column": "text", "label_column": None, "seed": 0,
        "batch_size": 64, "clip_norm": 1.0, "softmax_samples": 1000, "validate_every": None,
        "patience": 4, "rl_weight": 0.85, "generator_steps": 10, "discriminator_steps": 1,
        "labelled_examples": None, "model": "conditional", "objective": "mixer",
        "stages": "lm,generator,discriminator,adversarial", "length": 40, "span": 20,
        "first_span": 10, "varied_masks": 0.3, "embedding_size": 192, "hidden_size": 384,
        "layers": 1, "attention": "multiplicative", "relative_attention": True,
        "label_in_decoder": True, "label_dropout": 0.1, "dropout": 0.1, "lm_steps": 12000,
        "generator_pretrain_steps": 4000, "discriminator_pretrain_steps": 600,
        "adversarial_steps": 250, "lm_learning_rate": 0.003, "learning_rate": 0.001,
        "policy_learning_rate": 0.0003, "discriminator_learning_rate": 0.002,
        "critic_learning_rate": 0.005, "discount": 0.7, "advantage_clip": 5.0,
        "stop_on": "perplexity", "perplexity_tolerance": 1.08,
    },
    "judges": {
        "seed": 1000003, "batch_size": 128, "clip_norm": 1.0, "softmax_samples": 1000,
        "validate_every": None, "patience": 4, "judge_steps": 3000,
    },
}
# fmt: on

_OWN_REWARD = {"user_reward": None, "select_by": "metric", "kl_weight": 0.0}
FROZEN_DEFAULTS["text"] |= _OWN_REWARD | {
    "generator": None,
    "discriminator": None,
    "policy_steps": 500,
}
FROZEN_DEFAULTS["caption"] |= _OWN_REWARD
FROZEN_DEFAULTS["style"] |= _OWN_REWARD
FROZEN_DEFAULTS["maskgan"] |= {"kl_weight": 0.0, "least_label_rate": 0.0}

_AS_IT_IS = {"layout": "plain", "missing_labels": ""}
FROZEN_DEFAULTS["text"] |= {"layout": "plain", "text_column": "text"}
FROZEN_DEFAULTS["caption"] |= {"file_splits": False}
FROZEN_DEFAULTS["style"] |= _AS_IT_IS | {"keep_facts": False}
FROZEN_DEFAULTS["maskgan"] |= _AS_IT_IS

# Of methods that format 1 did not have.
FROZEN_DEFAULTS["text"] |= {
    "goal_size": 16, "worker_output_size": 32, "ranker_references": 16, "rank_sharpness": 4.0,
    "first_gumbel_temperature": 5.0, "last_gumbel_temperature": 1.0, "argmax_sharpness": 2.0,
    "discrepancy_weight": 0.1, "reconstruction_weight": 0.1,
}  # fmt: skip
FROZEN_DEFAULTS["text"] |= {"feature_span": 0, "joint_guider": False}
FROZEN_DEFAULTS["text"] |= {"generator_sha256": None, "adapter_rank": 16}
for _job in ("text", "caption", "style"):
    FROZEN_DEFAULTS[_job]["standardise_rewards"] = False
FROZEN_DEFAULTS["style"] |= {
    "label_shortcut": True, "content_encoder": "cnn", "code_at_every_word": False,
    "shuffle_distance": 0, "soft_steps": 0, "classifier_weight": 0.1, "gumbel_temperature": 1.0,
    "tuning_learning_rate": 0.001, "surprise_weight": 0.0, "back_translation": True,
    "feature_reward": False, "free_nats": 40.0, "alignment_steps": 3000, "alignment_weight": 1.0,
    "discriminator_size": 128,
}  # fmt: skip
