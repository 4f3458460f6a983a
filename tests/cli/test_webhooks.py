from tests.receivers import receiving


def test_a_webhook_is_added_tried_listed_and_removed(demur):
    with receiving() as receiver:
        status, secret, _ = demur(
            "webhooks", "add", "mes", receiver.url, "--event", "alarm", "hold"
        )
        assert status == 0 and secret.startswith("whsec_") and len(secret.split()) == 1
        assert demur("webhooks", "test", "mes")[0] == 0
        assert [each["type"] for each in receiver.events(secret.strip())] == ["test"]
        assert "already" in demur("webhooks", "add", "mes", receiver.url, "--event", "alarm")[2]
    listed = demur("webhooks", "list")[1]
    assert "hold,alarm" in listed and "whsec" not in listed and "secret-path" not in listed
    assert "could not be reached" in demur("webhooks", "test", "mes")[2]
    assert [demur("webhooks", "remove", "mes")[0] for _ in range(2)] == [0, 1]
