"""`fit` reads counts as people write them."""

from support.models import write


def test_a_context_may_be_given_in_millions(fit, tmp_path):
    folder = write(tmp_path, max_position_embeddings=2**21)
    (option,) = fit(folder, "--gpu", "H100:1", "--context", "1M")["options"]
    assert option["context"] == 1_048_576
