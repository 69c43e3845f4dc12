"""The scikit-learn estimators. Importing any of them imports scikit-learn."""
