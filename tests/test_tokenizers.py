"""Raw text survives the tokeniser, and scores do not depend on how a text is written."""

import json
import random
import unicodedata

import pytest

from guider import api, evaluate
from guider.data.glove import read_glove
from guider.data.spacing import JOINER, bare
from guider.data.tokenizers import RAW, Tokenizer
from guider.data.vocabulary import FIRST_WORD, MASK, UNKNOWN, Vocabulary
from guider.jobs.style.rewriting import Lexicon
from guider.metrics.transfer import formless
from maskgan.typed import parse_gaps

LINES = [
    "Thanks @sam_k, the players' bus and the coaches' C# app are fine!!! #win 😂😂 👩‍👩‍👧 🇫🇷",
    "Hmm... is .NET ok :) or not :-( see https://x.org/a?b=1, or a.b@c.org",
    "if (a[i] <= b && !f(x)) { return *p->q + `s`; } // <b>50%</b> \\n __init__",
    '“I can’t,” she said—‘not in the ’90s’. \'Tis "odd" -- e.g. at 5:30 p.m., $1,200.50',
    "« Qu'est-ce ? » ¿Qué? „Straße“ Мы, ελληνικά; مرحبا، שָׁלוֹם हिन्दी। ไทย 我喜欢猫。 한국어!",
    "the food was n't bad . `` ok '' , <unk> _num_ ( mr. x )",
]


@pytest.mark.parametrize("seed", range(3))
def test_splitting_and_joining_gives_any_line_back(seed):
    chance, text = random.Random(seed), " ".join(LINES)
    parts = [*text.split(), *text, *" \t\u00a0" * 40, "e\u0301", "\u0301"]
    for line in (*LINES, *("".join(chance.choices(parts, k=12)) for _ in range(1000))):
        tokens = RAW.split(line)
        assert RAW.join(tokens) == " ".join(unicodedata.normalize("NFC", line).split())
        assert " ".join(tokens).split() == tokens  # as a run stores them


def test_a_word_is_one_token_wherever_it_stands():
    line = 'She didn\'t say "well-known" (known?), or known/known at 5:30 p.m. for $1,200.50.'
    assert " ".join(map(bare, RAW.split(line))) == (
        'She did n\'t say " well-known " ( known ? ) , or known / known at 5:30 p.m. for '
        "$ 1,200.50 ."
    )
    assert RAW.split(line).count("known") == 3
    assert RAW.split("हिन्दी। 👩‍👩‍👧") == ["हिन्दी", JOINER + "।", "👩‍👩‍👧"]
    assert RAW.split("it was n't bad , sir .") == ["it", "was", "n't", "bad", ",", "sir", "."]


def test_a_mark_is_known_however_it_is_spaced(tmp_path):
    raw, spaced = (Vocabulary(RAW.split(line)) for line in ("do it, don't.", "do it , n't ."))
    assert raw.decode(raw.encode(RAW.split("it , don’t ."))) == RAW.split("it, don't.")
    assert spaced.decode(spaced.encode(RAW.split("it, don’t"))) == ["it", ",", "do", "n't"]
    assert spaced.encode(["n’t"]) == [UNKNOWN]  # as in a run that has no joiners
    (tmp_path / "w.vec").write_text("2 2\n, 3 4 \nit 0 5 \n")
    table = read_glove(tmp_path / "w.vec", raw)
    assert table[FIRST_WORD + 1 : FIRST_WORD + 3].ravel() == pytest.approx([0, 1, 0.6, 0.8])


def test_marks_that_touch_a_gap_are_read_as_in_training():
    words = RAW.split("( ) , a (b), c")
    vocabulary = Vocabulary(words)
    ids = parse_gaps("a (___), c", RAW).ids(RAW, vocabulary)
    assert ids == [MASK if w == "b" else vocabulary.encode([w])[0] for w in words[3:]]


@pytest.mark.parametrize("tokenizer", [RAW, Tokenizer("text"), Tokenizer("spaces", True)])
@pytest.mark.parametrize("line", LINES)
def test_a_transfer_keeps_the_spacing_of_all_that_it_keeps(tokenizer, line):
    lexicon = Lexicon(Vocabulary(tokenizer.split("so bad, so good.")), tokenizer)
    first, *rest = lexicon.sentences(f"bad {line}", 100)
    written = [first.rewritten(["good", *range(1, len(first.words))])]
    written += [sentence.rewritten(list(range(len(sentence.words)))) for sentence in rest]
    assert " ".join(written) == unicodedata.normalize("NFC", f"good {line}")


def test_a_prefix_comes_back_as_typed(stored_runs):
    run = api.load(stored_runs / "text")
    for prefix in ("Thanks @sam_k, the players' C# f(x)", "“I can’t,” MY"):
        (sentence,) = run.generate(1, prefix=prefix)
        assert sentence == prefix or sentence.startswith(prefix + " ")


@pytest.mark.parametrize(
    ("sample", "reference"),
    [
        ("I don’t think it’s “fair” to them.", "I don't think it's \"fair\" to them."),
        ("The lungs are clear. No fluid is seen.", "the lungs are clear . no fluid is seen ."),
        ('"We cannot," he said (twice).', "`` we can not , '' he said -LRB- twice -RRB- ."),
        ("Well… it isn't—is it?", "well ... it isn &apos;t -- is it ?"),
        ("一只黑狗在奔跑，很快。", "一只 黑狗 在 奔跑 , 很 快 。"),
    ],
)
def test_form_alone_costs_nothing(sample, reference):
    assert api.score([sample], [reference])["bleu_4"] == 1
    assert api.score_captions([sample], [[reference]])["bleu_4"] == 1


def test_a_script_without_spaces_is_scored_by_character():
    scores = api.score(["一只黑狗在玩耍。"], ["一只黑狗在奔跑。"])
    assert scores["bleu_2"] == pytest.approx((6 / 8 * 4 / 7) ** 0.5)
    captions = api.score_captions(["一只黑狗在玩耍。"], [["一只黑狗在奔跑。"]])
    assert captions["bleu_1"] == pytest.approx(5 / 7)
    assert scores["by_character"] and captions["by_character"]
    assert "by_character" not in api.score(["a dog"], ["a dog"])
    assert api.score_captions(["ab"], [["ac"]], tokenizer="characters")["bleu_1"] == 0.5
    assert Tokenizer("coco").join(Tokenizer("coco").split("一只狗 is here")) == "一只狗 is here"


def test_blank_samples_are_counted_and_score_only_if_asked(tmp_path, capsys):
    (path := tmp_path / "a.txt").write_text("a b c d e\n\nf g h i j\n\n")
    for flags, expected in (([], 1), (["--keep_blanks"], 0.5)):
        evaluate.main([f"--samples={path}", f"--references={path}", "--json", *flags])
        out, err = capsys.readouterr()
        assert (json.loads(out)["bleu_4"], json.loads(out)["empty_samples"]) == (expected, 2)
        assert ("2 blank samples" in err) == (not flags)


def test_captions_have_cocos_words_and_one_image_has_no_cider():
    assert Tokenizer("coco").split("a <unk> dog – running… — fast") == [
        "a", "<unk>", "dog", "running", "fast",
    ]  # fmt: skip
    assert "cider" not in api.score_captions(["a dog"], [["a dog"]])
    assert api.score_captions(["a dog", "one cat"], [["a dog"], ["one cat"]])["cider"] > 0


@pytest.mark.parametrize("tokenizer", [RAW, Tokenizer("spaces", lowercase=True)])
def test_transfers_are_scored_alike_raw_and_tokenised(tokenizer):
    lines = ['It wasn’t "good", for $5.', "it was n't `` good '' , for $ 5 ."]
    lexicon, source = Lexicon(Vocabulary([]), tokenizer), tokenizer.split(lines[1])
    for line in lines:
        assert formless(lexicon.as_in_training([line], [source])) == formless([source])
