from in_process import start_no_model_process
from released_surface import released, surface


def test_every_released_name_is_still_there_and_every_new_one_is_listed(monkeypatch):
    start_no_model_process(monkeypatch)
    current = surface()
    assert sorted(released() - current) == [], "programs depend on these"
    assert sorted(current - released()) == [], "if these are meant to stay, run `make surface`"
