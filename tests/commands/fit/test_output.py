"""`fit` prints its table, its marks and the catalogue."""

from support.models import model, write


def test_a_close_fit_and_an_unverified_family_are_marked(fit, command, tmp_path):
    def close(context):
        return fit(model("llama-8b"), "--gpu", "L4:1", "--context", context)["options"][0]

    assert (close(8192)["within_error"], close(40000)["within_error"]) == (False, True)
    assert close(8192)["unverified"] is None
    novel = write(tmp_path, architectures=["NovelForCausalLM"], model_type="novel")
    assert "[1] unverified" in command("fit", novel, "--gpu", "L4:1")[1]


def test_the_engines_own_flags_settle_the_split_and_secrets_are_masked(command):
    flags = ("-tp", 4, "--max-model-len", 9000, "--api-key", "hunter2hunter2")
    status, out, _ = command("fit", model("llama-8b"), "--gpu", "L4", "--", *flags)
    assert (status, out.splitlines()[1].split()[:4]) == (0, ["L4", "4", "TP4", "9,000"])
    assert "hunter2" not in out


def test_the_catalogue_is_printed(command):
    assert "g6e" in command("fit", "--list")[1]
