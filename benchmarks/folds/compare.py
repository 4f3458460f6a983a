"""The tables of two runs of `benchmarks.folds.draws`, with folds and with the split.

python -m benchmarks.folds.compare folds.jsonl split.jsonl
"""

import sys

import pandas as pd
from scipy.stats import gmean


def main() -> None:
    folds, split = (pd.read_json(file, lines=True) for file in sys.argv[1:])
    print(folds.groupby(["policy", "set"])[["issued", "broken"]].sum())
    print(folds.groupby("policy")[["issued", "broken"]].agg(["sum", "count"]))

    pairs = folds.merge(split, on=["set", "seed", "policy"], suffixes=("", "_split"))
    for policy, own in pairs[pairs["policy"] != "review"].groupby("policy"):
        by_set = own.groupby("set")
        table = by_set[["review", "review_split"]].mean()
        table["ratio"] = table["review"] / table["review_split"]
        both = own[own["issued"] & own["issued_split"]].groupby("set")
        table["ratio where both issue"] = both["review"].mean() / both["review_split"].mean()
        table.loc["geometric mean"] = gmean(table, nan_policy="omit")
        table["worst"] = by_set["review"].max()
        table["split refuses"] = by_set.size() - by_set["issued_split"].sum()
        print(f"\n{policy}\n{table.round(3).to_string()}")


if __name__ == "__main__":
    main()
