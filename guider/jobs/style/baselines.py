"""The settings of the guider paper's Table 8: the models that it compares its own with."""

from guider.errors import UserError
from guider.jobs.style.settings import StyleSettings
from guider.runs.options import changed, length_option, option

# fmt: off


class BaselineSettings(StyleSettings):
    """A recurrent autoencoder that is started from the label, with none of our additions."""

    content_encoder: str = changed(StyleSettings, "content_encoder", "gru")
    label_shortcut: bool = changed(StyleSettings, "label_shortcut", False)
    attention: bool = changed(StyleSettings, "attention", False)
    style_noise: bool = changed(StyleSettings, "style_noise", False)
    keep_facts: bool = changed(StyleSettings, "keep_facts", False)
    policy_steps: int = changed(StyleSettings, "policy_steps", 0)
    latent_size: int = changed(StyleSettings, "latent_size", 256)


class VaeSettings(BaselineSettings):
    """Shen et al. 2017's baseline."""

    free_nats: float = option(40.0, "KL a sentence that is not penalised.", low=0)
    shuffle_distance: int = changed(StyleSettings, "shuffle_distance", 3)


class CrossAlignSettings(BaselineSettings):
    """Shen et al. 2017."""

    shuffle_distance: int = changed(StyleSettings, "shuffle_distance", 3)
    alignment_steps: int = length_option(3000, "The most steps against the discriminator.")
    alignment_weight: float = option(
        1.0, "Its loss's weight, beside reconstruction's summed over a sentence.", low=0)
    discriminator_size: int = option(128, "Its filters.", low=1, high=8192)

    @property
    def stage_names(self) -> list[str]:
        names = super().stage_names
        place = names.index("pretrain") + 1
        return [*names[:place], "alignment", *names[place:]]


class CvaeSettings(BaselineSettings):
    """Hu et al. 2017, as its author's Texar version has it."""

    attention: bool = changed(StyleSettings, "attention", True)
    code_at_every_word: bool = changed(StyleSettings, "code_at_every_word", True)
    soft_steps: int = changed(StyleSettings, "soft_steps", 1200)

# fmt: on


MODELS: dict[str, type[StyleSettings]] = {
    "guider": StyleSettings,
    "no_guider": StyleSettings,
    "vae": VaeSettings,
    "cross_align": CrossAlignSettings,
    "cvae": CvaeSettings,
}


def settings_of(model: str) -> type[StyleSettings]:
    if model not in MODELS:
        raise UserError(f"Unknown --model {model!r}. Choose from: {', '.join(MODELS)}.")
    return MODELS[model]
