import json
from pathlib import Path

from tests.backtesting.tables import RUNNING, drifting_scores


def test_the_page_and_the_summary_show_both_lines(demur):
    drifting_scores().to_csv("<parts>.csv", index=False)
    Path("policy.json").write_text(json.dumps(RUNNING))
    options = "--target label --start 1000 --constraints policy.json --scores --ignore press"
    status, output, _ = demur("backtest", "<parts>.csv", *options.split(), "--out", "line.html")
    assert status == 0 and "played 2,000 parts" in output and "Fixed certified rule" in output
    page = Path("line.html").read_text()
    assert (
        page.count("<svg") == 2
        and "&lt;parts&gt;.csv" in page
        and "http://" not in page.replace("http://www.w3.org", "")
    )

    status, _, messages = demur("backtest", "<parts>.csv", *options.split(), "--out", "policy.json")
    assert status != 0 and ".html" in messages
