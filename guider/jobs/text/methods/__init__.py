"""The methods of text generation, a file each. They reach TensorFlow through `kit`, and so late."""

from guider.errors import UserError
from guider.jobs.text.method import Method
from guider.jobs.text.methods import (
    cot,
    gmgan,
    gsgan,
    leakgan,
    maligan,
    mle,
    rankgan,
    reinforce,
    seqgan,
    textgan,
    vae,
)
from guider.runs.plugins import Plugins, name_of

METHODS: dict[str, type[Method]] = {
    "gmgan": gmgan.GMGAN,
    "vae_g": gmgan.GuidedVAE,
    "seqgan": seqgan.SeqGAN,
    "leakgan": leakgan.LeakGAN,
    "rankgan": rankgan.RankGAN,
    "maligan": maligan.MaliGAN,
    "gsgan": gsgan.GSGAN,
    "textgan": textgan.TextGAN,
    "cot": cot.CoT,
    "vae": vae.VAE,
    "mle": mle.MLE,
    "reinforce": reinforce.Reinforce,
}


def method_type(name: str, plugins: Plugins) -> type[Method]:
    own = plugins.classes.get("model")
    if own is not None and name_of(own) == name:
        if not (isinstance(own, type) and issubclass(own, Method)):
            raise UserError(f"Your --model {name} must be a subclass of guider.kit.Method.")
        return own
    if name in METHODS:
        return METHODS[name]
    raise UserError(
        f"Unknown --model {name!r}. Choose from: {', '.join(METHODS)}. If it is your own, give "
        f"its class, to open a run too: --model=FILE.py:{name}, or model={name} in Python."
    )
