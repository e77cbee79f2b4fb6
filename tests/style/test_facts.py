"""What a transfer must keep, whatever the model writes."""

import numpy as np
import pytest

from guider.data.labelled import Documents
from guider.data.sentences import Sentences
from guider.data.tokenizers import Tokenizer
from guider.data.vocabulary import Vocabulary
from guider.jobs.style.facts import Facts
from guider.jobs.style.markers import Markers
from guider.jobs.style.rewriting import Lexicon, rewritten_words

NEUTRAL = "the dog is not running on july a an very food was for stars , ."
MARKED = ["bad awful never 1 bob", "good great always 5 !"]
VOCABULARY = Vocabulary(" ".join([NEUTRAL, *MARKED]).split())
LEXICON = Lexicon(VOCABULARY, Tokenizer("spaces", lowercase=True))
TRAIN = Sentences.from_ids(LEXICON.encode(f"{NEUTRAL} {x}".split()) for x in MARKED * 50)
FACTS = Facts(LEXICON, Markers(Documents(TRAIN, np.array([1, 2] * 50)), len(VOCABULARY), 2))


def transferred(typed, written, keep_facts=True, keep=""):
    (sentence,) = LEXICON.sentences(typed, 20)
    own = LEXICON.rewriting(LEXICON.encode(sentence.words), VOCABULARY.encode(written.split()))
    return sentence.rewritten(FACTS.restored(sentence.words, own, keep_facts, FACTS.forms(keep)))


@pytest.mark.parametrize(
    ("typed", "written", "expected"),
    [
        ("The dog is not running.", "the dog is running .", "The dog is not running."),
        ("The dog is running.", "the dog is not running .", "The dog is running."),
        ("Bad food on 4 July 2021.", "good food on july <unk> .", "Good food on 4 July 2021."),
        ("Bad food for 1 dog.", "good food for 5 dog !", "Good food for 1 dog!"),
        ("The food was bad.", "the food was 5 stars great .", "The food was stars great."),
        ("Bad food for Bob.", "good food for great .", "Good food for Bob."),
        ("The Food Was Bad", "the food was good", "The Food Was good"),
        ("The food was BAD.", "the food was good .", "The food was good."),
        ("A good dog.", "an awful dog .", "An awful dog."),
        ("The food was very bad.", "the food is good .", "The food was very good."),
        ("The dog was bad.", "good was the dog .", "Good The dog was."),
        ("The dog is running.", "the good dog is running .", "The good dog is running."),
    ],
)
def test_only_the_style_changes(typed, written, expected):
    assert transferred(typed, written).lower() == expected.lower()


def test_keep_names_more_words_with_or_without_the_facts():
    typed, written = "The food was never very bad.", "the food is good ."
    assert transferred(typed, written, keep_facts=False) == "The food is good."
    assert transferred(typed, written, False, "NEVER") == "The food was never very good."
    assert transferred(typed, written, keep="dog, never") == "The food was never very good."


@pytest.mark.parametrize("seed", range(5))
def test_every_fact_stays_in_order_and_no_number_is_made_up(seed):
    random = np.random.default_rng(seed)
    for _ in range(200):
        source, written = (
            random.choice([*VOCABULARY.words, "Zork", "2021"], random.integers(1, 10)).tolist()
            for _ in range(2)
        )
        own = LEXICON.rewriting(LEXICON.encode(source), LEXICON.encode(written))
        found = FACTS.restored(source, own, True)
        fixed = {*NEUTRAL.split(), "Zork", "2021", "1", "5"} - {"a", "an", ",", "."}
        places = [place for place, word in enumerate(source) if word in fixed]
        assert [part for part in found if part in places] == places
        assert not {"1", "5"} & set(found)
        shares = FACTS.shares_kept([rewritten_words(source, found)], [source])
        assert shares.get("facts_kept", 1) == 1


def test_the_shares_kept_count_each_kind_and_each_repeat():
    sources = [
        ["the", "dog", "was", "bad", "for", "Bob", "on", "4", "July"],
        ["5", ",", "5", "Zork"],
    ]
    outputs = [["the", "dog", "was", "good", "for", "bob"], ["5", "zork"]]
    assert FACTS.shares_kept(outputs, sources) == {"facts_kept": 3 / 6, "neutral_kept": 5 / 8}
    assert FACTS.shares_kept([["good"]], [["bad"]]) == {}
