"""Batches that come as tables, in the forms that people save."""

import pytest

from tests.api.contract import assert_problem, checked


def send(client, content, query="", media_type="text/csv"):
    return client.post(
        f"/predict/batch{query}", content=content, headers={"content-type": media_type}
    )


def answers(client, *request):
    decisions = checked(client, send(client, *request))["decisions"]
    return [(decision["ref"], decision["probabilities"]) for decision in decisions]


def test_a_table_as_excel_saves_it_is_decided_as_the_clean_one(client):
    clean = answers(client, 'ref,x1,x2\n"1,5",0.5,1.234\né,-1,\n')
    saved = "Parts\r\n\r\nX2;X1;ref;\r\n1,234;0,5;1,5;\r\n#N/A;-1;é;\r\n;;;\r\n"
    assert answers(client, "\ufeff" + saved) == clean
    assert answers(client, saved.encode("cp1252"), "?encoding=cp1252") == clean
    assert answers(client, saved.encode("utf-16"), "", "text/csv; charset=UTF-16") == clean
    assert answers(client, saved.replace(";", "~"), "?separator=~") == clean


def test_what_a_table_leaves_open_names_the_parameter_that_settles_it(client):
    for content, query, name in (
        (b"x1;x2\n1,234;1\n", "", "decimal"),
        (b"x1,x2,ref\n1,1,\xe9\n", "", "encoding"),
        (b"x1~x2\n1~1\n", "", "separator"),
        (b"x1,x2\n1,1\n", "?encoding=morse", "encoding"),
    ):
        problem = assert_problem(send(client, content, query), 422, "invalid_request")
        assert f"parameter `{name}`" in problem["detail"]
    assert answers(client, "x1;x2\n1,234;1", "?decimal=comma") == answers(client, "x1,x2\n1.234,1")


def test_a_message_may_start_with_a_parameter_and_keeps_the_callers_text(client):
    response = send(client, "x1,x2\n1,1\n", "?decimal=--separator")
    assert assert_problem(response, 422, "invalid_request")["detail"] == (
        "The parameter `decimal` takes `point` or `comma`, not '--separator'."
    )


def test_a_route_advises_no_parameter_that_it_lacks(client):
    for content, ending in (
        (b"ref,class\n\xe9,w1\n", "is not UTF-8 text. Save it as UTF-8."),
        (b"ref,class\na,w1,more\n", "quote any cell that holds the separator."),
    ):
        response = client.post("/outcomes", content=content, headers={"content-type": "text/csv"})
        assert assert_problem(response, 422, "invalid_request")["detail"].endswith(ending)


def test_rows_that_are_no_parts_are_named_and_each_decision_has_its_row(client):
    parts = "P1,0.5,1\nP2,-1,2\n"
    content = "ref,x1,x2\nUSL,3,3\nUnit,mm,mm\n" + parts + "Average,-0.25,1.5\nStdDev,1,1\n"
    answer = checked(client, send(client, content))
    assert answers(client, content) == answers(client, "ref,x1,x2\n" + parts)
    assert answer["rows"] == [4, 5]
    assert "row 2 ('USL'), row 3 ('Unit'), row 6 ('Average'), row 7" in answer["notices"][0]


def test_limits_that_a_caller_may_count_as_parts_need_refs(client):
    rows = "USL,3,3\nLSL,-3,-3\nP1,0.5,1\nP2,-1,2\n"
    problem = assert_problem(send(client, "part,x1,x2\n" + rows), 422, "invalid_request")
    assert "Row 2" in problem["detail"]
    assert [ref for ref, _ in answers(client, "ref,x1,x2\n" + rows)] == ["P1", "P2"]


@pytest.mark.parametrize("bad", ["P2,wide,1", "P" * 5000 + ",1,1"], ids=["cell", "ref"])
def test_an_error_names_the_row_as_a_spreadsheet_does(client, bad):
    response = send(client, f"ref,x1,x2\nUSL,3,3\nUnit,mm,mm\nP1,0.5,1\n\n{bad}\n")
    problem = assert_problem(response, 422, "invalid_request")
    assert problem["detail"].startswith("Row 6 of the table")
    assert problem["field"].startswith("items.1.")


def test_a_footer_of_outcomes_is_left_out_with_a_notice(client):
    send(client, "ref,x1,x2\nMax,0.5,1\nP1,1,1\nP2,-1,2\n")
    content = "ref,class\nP1,w1\nP2,w1\nMax,w1\nTotal,3\n"
    response = client.post("/outcomes", content=content, headers={"content-type": "text/csv"})
    answer = checked(client, response)
    assert [outcome["ref"] for outcome in answer["outcomes"]] == ["P1", "P2", "Max"]
    assert "row 5 ('Total')" in answer["notices"][0]


def test_an_empty_row_between_parts_is_not_skipped_silently(client):
    answer = checked(client, send(client, "x1,x2\n1,1\n,\n2,2\n"))
    assert (answer["rows"], len(answer["notices"])) == ([2, 4], 1)


def test_an_id_may_be_saved_with_a_decimal_point(client):
    [decision] = send(client, "x1,x2\n1,1\n").json()["decisions"]
    content = f"id,class\n{decision['id']}.0,w1\n"
    response = client.post("/outcomes", content=content, headers={"content-type": "text/csv"})
    assert checked(client, response)["outcomes"][0]["decision"] == decision["id"]
