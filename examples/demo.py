"""Train the same forest with bosky and with scikit-learn on the Wisconsin breast cancer data."""

import time
from pathlib import Path

import bosky
import sklearn.ensemble
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

TREE_COUNT = 200
REPORT_PATH = Path("demo-report.html")
LIBRARIES = {"bosky": bosky, "scikit-learn": sklearn.ensemble}


def main() -> None:
    data = load_breast_cancer()
    X, X_test, y, y_test = train_test_split(
        data.data, data.target, test_size=0.3, stratify=data.target, random_state=0
    )
    print(f"Breast cancer: {len(X)} training rows, {len(X_test)} held out, {TREE_COUNT} trees\n")

    forests, seconds = {}, {}
    print(f"{'':14}{'accuracy':>10}{'out of bag':>12}{'fit':>12}")
    for name, library in LIBRARIES.items():
        forest = library.RandomForestClassifier(
            TREE_COUNT, oob_score=True, n_jobs=-1, random_state=0
        )
        start = time.perf_counter()
        forests[name] = forest.fit(X, y)
        seconds[name] = time.perf_counter() - start
        print(
            f"{name:14}{forest.score(X_test, y_test):10.3f}{forest.oob_score_:12.3f}"
            f"{seconds[name] * 1000:9.1f} ms"
        )
    print(f"\nbosky fitted {seconds['scikit-learn'] / seconds['bosky']:.0f} times as fast.")

    print("\nTop features")
    importances = forests["bosky"].feature_importances_
    for column in importances.argsort()[::-1][:5]:
        bar = "#" * round(importances[column] * 200)
        print(f"  {data.feature_names[column]:22}{importances[column]:6.3f} {bar}")

    # A dict of columns gives the report their names.
    columns, test_columns = (
        dict(zip(data.feature_names, rows.T, strict=True)) for rows in (X, X_test)
    )
    labels, test_labels = data.target_names[y], data.target_names[y_test]
    forest = bosky.RandomForestClassifier(TREE_COUNT, random_state=0).fit(columns, labels)
    page = bosky.report(
        forest,
        columns,
        labels,
        X_test=test_columns,
        y_test=test_labels,
        title="Breast cancer in Wisconsin",
        target="diagnosis",
    )
    page.save(REPORT_PATH)
    print(f"\nOpen the report in a browser: {REPORT_PATH.resolve().as_uri()}")


if __name__ == "__main__":
    main()
