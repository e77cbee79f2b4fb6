"""The papers' own figures. We quote them, and have run none of the systems behind them."""

Rows = dict[str, dict[str, float]]

_TEXT_KEYS = ("bleu_2", "bleu_3", "bleu_4", "bleu_5", "self_bleu_2", "self_bleu_3", "self_bleu_4")
_CAPTION_KEYS = ("bleu_1", "bleu_2", "bleu_3", "bleu_4", "meteor", "cider")


def _rows(keys: tuple[str, ...], figures: dict[str, tuple[float | None, ...]]) -> Rows:
    return {
        name: {key: value for key, value in zip(keys, values, strict=True) if value is not None}
        for name, values in figures.items()
    }


# fmt: off
# The guider paper's Tables 1 and 2, and 4, 5, 10 and 11.
TEXT = {
    "coco": _rows(_TEXT_KEYS, {
        "MLE": (.820, .607, .389, .248, .754, .511, .232),
        "SeqGAN": (.820, .604, .361, .211, .807, .577, .278),
        "RankGAN": (.852, .637, .389, .248, .822, .592, .288),
        "GSGAN": (.810, .566, .335, .197, .785, .522, .230),
        "LeakGAN": (.922, .797, .602, .416, .912, .825, .689),
        "TextGAN": (.926, .774, .552, .362, .830, .597, .284),
        "GMGAN": (.949, .823, .635, .421, .746, .511, .319),
    }),
    "emnlp": _rows(_TEXT_KEYS, {
        "MLE": (.761, .468, .230, .116, .664, .338, .113),
        "SeqGAN": (.630, .354, .164, .087, .728, .411, .139),
        "RankGAN": (.774, .484, .249, .131, .672, .346, .119),
        "GSGAN": (.723, .440, .210, .107, .807, .680, .450),
        "LeakGAN": (.920, .725, .502, .321, .857, .696, .553),
        "TextGAN": (.777, .529, .305, .161, .806, .662, .448),
        "VAE-g": (.920, .723, .489, .289, .812, .589, .360),
        "Final reward": (.843, .623, .390, .221, .778, .525, .273),
        "Feature reward": (.914, .704, .457, .276, .798, .563, .331),
        "GMGAN": (.923, .727, .491, .303, .814, .576, .328),
    }),
}
# Its Table 7, on MS COCO.
CAPTION = _rows(_CAPTION_KEYS, {
    "DeepVS": (.625, .450, .321, .230, .195, .660),
    "ATT-FCN": (.709, .537, .402, .304, .243, None),
    "Soft Attention": (.707, .492, .344, .243, .239, None),
    "Hard Attention": (.718, .504, .357, .250, .230, None),
    "Show and Tell": (None, None, None, .277, .237, .855),
    "MSM": (.730, .565, .429, .325, .251, .986),
    "ResNet AE": (.695, .517, .372, .265, .231, .839),
    "ResNet SCST (BLEU-4)": (.711, .548, .416, .316, .231, .875),
    "ResNet GMST (BLEU-4)": (.712, .548, .418, .321, .234, .879),
    "ResNet SCST (CIDEr)": (.739, .561, .412, .300, .243, .986),
    "ResNet GMST (CIDEr)": (.738, .563, .413, .303, .244, 1.001),
    "Tags AE": (.709, .536, .394, .288, .244, .913),
    "Tags AE-g": (.710, .539, .396, .289, .243, .928),
    "Tags SCST (BLEU-4)": (.732, .571, .439, .336, .245, .959),
    "Tags GMST (BLEU-4)": (.734, .575, .443, .339, .245, .971),
    "Tags SCST (CIDEr)": (.758, .586, .436, .321, .254, 1.055),
    "Tags GMST (CIDEr)": (.761, .590, .441, .326, .255, 1.074),
})
# Its Table 8, on Shen's Yelp split.
STYLE = _rows(("accuracy",), {
    "VAE": (.232,), "Cross-align": (.784,), "CVAE": (.845,), "Guider": (.927,),
})
# The Conditional MaskGAN paper's, on IMDB.
MASKGAN = _rows(("lm_perplexity", "infill_perplexity", "classifier_accuracy", "label_agreement"), {
    "Conditional MaskGAN": (86.92, 92.9, .75, .5),
})
# fmt: on
