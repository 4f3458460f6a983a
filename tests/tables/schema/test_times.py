import numpy as np
import pandas as pd
import pytest

from demur.tables.schema.times import find_time_column, read_times

FORMS = ["%Y-%m-%d %H:%M", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d.%m.%y", "%d %b %Y", "%Y%m%d"]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("start", "days"), [("2026-03-01", 11), ("2025-11-20", 400)])
def test_times_rise_whatever_their_form_and_the_order_of_the_rows(form, start, days):
    order = np.random.default_rng(0).permutation(days)
    cells = pd.date_range(start, periods=days, freq="1450min").strftime(form)[order]
    table = pd.DataFrame({"width": order / 7, "date": cells})
    assert find_time_column(table) == "date"
    assert np.array_equal(read_times(table["date"]).argsort(), order.argsort())


def test_zones_count_and_a_blank_cell_has_no_time():
    cells = ["2026-03-01T10:00:00+02:00", "2026-03-01T09:00:00.5Z", "", "2026-03-02"]
    times = read_times(pd.Series(cells))
    assert times[1] - times[0] == 3600.5 and np.isnan(times[2]) and times[3] > times[1]


def test_durations_times_of_day_and_rare_dates_are_no_column_of_times():
    table = pd.DataFrame(
        {
            "cycle_time": np.linspace(30, 40, 100),
            "clock": [f"08:{minute:02}:00" for minute in range(50)] * 2,
            "repaired": ["2026-03-01", "2026-03-02"] + [""] * 98,
        }
    )
    assert find_time_column(table) is None
    assert find_time_column(table.assign(timestamp=1.7e9 + np.arange(100))) == "timestamp"
