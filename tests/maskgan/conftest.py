import pytest

from tests.maskgan import toy


@pytest.fixture(scope="session")
def review_options(reviews_file):
    return {
        **toy.TINY,
        "train_file": reviews_file,
        "lm_steps": 100,
        "generator_pretrain_steps": 200,
        "discriminator_pretrain_steps": 10,
        "adversarial_steps": 10,
        "lm_learning_rate": 0.02,
        "learning_rate": 0.01,
    }


@pytest.fixture(scope="session")
def review_run(review_options, tmp_path_factory):
    """A finished run. Tests must not change it."""
    from maskgan import api

    return api.train(**review_options, run_dir=tmp_path_factory.mktemp("runs") / "reviews")
