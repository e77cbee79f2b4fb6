"""Style files, the noise, typed lines and the scores."""

import numpy as np
import pytest
from nltk.translate import bleu_score

from guider import api
from guider.data.tokenizers import Tokenizer
from guider.data.vocabulary import END, FIRST_WORD, PAD, UNKNOWN, Vocabulary
from guider.errors import UserError
from guider.jobs.style.markers import Markers
from guider.jobs.style.noise import StyleNoise
from guider.jobs.style.rewriting import Lexicon
from guider.jobs.style.run import load_corpus
from guider.jobs.style.settings import StyleDataSettings
from guider.metrics.transfer import corpus_bleu
from tests.maskgan.toy import write_reviews
from tests.style import toy

WORDS = "the food was is n't bad good i loved it . , ! $ at for _num_ '' ``"
LEXICON = Lexicon(Vocabulary(WORDS.split()), Tokenizer("spaces", lowercase=True))


def test_files_and_a_table_give_the_same_corpus(style_files, tmp_path):
    rows = [(line, style.title()) for style in toy.MARKERS for line in toy.sentences(style)]
    table = write_reviews(tmp_path / "t.csv", [*rows, ("no label here", "")])
    assert api.prepare(task="style", train_file=table) == api.prepare(**style_files)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ("{0}/calm.txt", "two styles or more"),
        ("a={0}/calm.txt,A={0}/glad.txt", "names a style twice"),
        ("a={0}/calm.txt,b={0}/absent.txt", "absent.txt"),
    ],
)
def test_unusable_style_files_are_refused(files, message, tmp_path):
    toy.write_files(tmp_path)
    with pytest.raises(UserError, match=message):
        api.prepare(style_files=files.format(tmp_path))


def test_noise_swaps_markers_for_other_styles_and_mostly_keeps_the_rest(style_files):
    corpus = load_corpus(StyleDataSettings(**style_files))
    train, decode = corpus.splits["train"], corpus.vocabulary.decode
    noise = StyleNoise(Markers(train, len(corpus.vocabulary), 3))
    for markers, expected in zip(noise.markers, toy.MARKERS.values(), strict=True):
        assert set(decode(np.flatnonzero(markers))) == set(expected)
    ids = train.texts.padded(np.flatnonzero(train.labels == 3))
    spoiled = noise(ids, np.full(len(ids), 3), np.random.default_rng(0))
    words = decode(spoiled.ravel())
    shares = {s: sum(map(words.count, marks)) / len(ids) for s, marks in toy.MARKERS.items()}
    assert shares == pytest.approx({"angry": 0.43, "calm": 0.43, "glad": 0.2}, abs=0.08)
    assert words.count("the") / decode(ids.ravel()).count("the") == pytest.approx(0.97, abs=0.04)
    assert ((spoiled == END).sum(axis=1) == 1).all()
    assert ((spoiled[:, 1:] == PAD) == np.isin(spoiled[:, :-1], [END, PAD])).all()


@pytest.mark.parametrize(
    ("typed", "written", "expected"),
    [
        ("The food wasn't bad.", "the food was good .", "The food was good."),
        ("the food was n't bad .", "the food is n't good !", "the food is n't good !"),
        ("The food was bad!", "the food is n't bad !", "The food isn't bad!"),
        ("Bad food at McZoë's", "good food at <unk> <unk>", "Good food at McZoë's"),
        ("bad food at Zork for $12.50", "good food", "good food Zork 12.50"),
        ("It was bad for $7.", "i loved it for $ _num_ .", "I loved it for $7."),
        ("Zork was bad", "i loved <unk>", "I loved Zork"),
        ("Bad food, bad!", "food , good !", "Food, good!"),
        ("Bad food, bad !", "food , good !", "Food, good !"),
        ("“Bad” C# at f(x)", "`` good '' <unk> <unk> at", "“good” C# at f(x)"),
        ("food was bad", "<unk> food was _num_ good", "food was good"),
        ("the <unk> was bad", "the <unk> was good", "the <unk> was good"),
        ("“Bad”  :-) food", "`` bad '' <unk> <unk> <unk> food", "“Bad” :-) food"),
        ("bad", "<unk>", "bad"),
    ],
)
def test_a_rewriting_keeps_what_was_typed(typed, written, expected):
    (sentence,) = LEXICON.sentences(typed, 20)
    ids = LEXICON.vocabulary.encode(written.split())
    assert sentence.rewritten(LEXICON.rewriting(LEXICON.encode(sentence.words), ids)) == expected


@pytest.mark.parametrize("seed", range(20))
def test_every_unknown_word_comes_once_and_in_order_whatever_the_model_writes(seed):
    random = np.random.default_rng(seed)
    source, written = (
        random.choice([UNKNOWN, *range(FIRST_WORD, 9)], random.integers(1, 9)).tolist()
        for _ in range(2)
    )
    found = LEXICON.rewriting(source, written)
    unknown = [place for place, word in enumerate(source) if word == UNKNOWN]
    assert [place for place in found if place in unknown] == unknown
    assert "<unk>" not in found


@pytest.mark.parametrize("kind", ["raw", "text"])
def test_a_held_out_sentence_is_rewritten_as_a_typed_one_is(kind):
    tokenizer, line = Tokenizer(kind), 'Bad food, "really" (so bad).'
    lexicon = Lexicon(Vocabulary(tokenizer.split(line.lower())), tokenizer)
    rewriting = ["good", *range(1, 11)]
    written = lexicon.as_typed(tokenizer.split(line)).rewritten(rewriting)
    assert written == 'Good food, "really" (so bad).'


def test_a_line_is_cut_into_sentences_that_the_model_can_take():
    line = "Dr. Zork was bad. It is 9 a.m. now! " + "good " * 9
    assert [len(s.pieces) for s in LEXICON.sentences(line, 8)] == [4, 5, 8, 1]
    assert not list(LEXICON.sentences(" \u00a0\r\n", 8))


@pytest.mark.parametrize("seed", range(5))
def test_corpus_bleu_is_nltks(seed):
    random = np.random.default_rng(seed)

    def sentence(least):
        return random.choice(list("abc"), random.integers(least, 9)).tolist()

    outputs = [sentence(0) for _ in range(40)]
    references = [[sentence(1) for _ in range(4)] for _ in outputs]
    expected = 100 * bleu_score.corpus_bleu(references, outputs)
    assert corpus_bleu(outputs, references) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("sentiment.test.{}", (100, 64.1)),
        ("published/DualRL/test.{}.tsf", (59.0, 55.0)),
        ("published/CrossAlignment_Shen/test.{}.tsf", (20.7, 17.9)),
    ],
)
def test_the_known_answers(pattern, expected, data_dir):
    def read(pattern):
        texts = ((data_dir / "yelp" / pattern.format(style)).read_text() for style in (0, 1))
        return [line.lower().split() for text in texts for line in text.splitlines()]

    sides = [["sentiment.test.{}"], [f"reference{i}.{{}}" for i in range(4)]]
    found = [corpus_bleu(read(pattern), list(zip(*map(read, s), strict=True))) for s in sides]
    assert found == pytest.approx(expected, abs=0.05)
