"""A prediction service for a saved classifier.

    MODEL=forest.bosky uvicorn service:app --app-dir examples --workers 4

POST /predict takes one row or a list of rows, as JSON objects keyed by column name.
"""

import os
from typing import Any

import bosky
from fastapi import FastAPI, HTTPException

Row = dict[str, Any]

# One thread, because the server's workers already occupy the cores.
model = bosky.load(os.environ["MODEL"], n_jobs=1)
app = FastAPI()


@app.get("/model")
async def describe_model() -> dict[str, Any]:
    return model.describe()


# A row takes microseconds, less than dispatching it to a thread. For large batches, drop
# `async`: FastAPI then calls this on a thread, where predicting releases the GIL.
@app.post("/predict")
async def predict(rows: Row | list[Row]) -> dict[str, Any]:
    try:
        probabilities = model.predict_proba(rows)
    except (TypeError, ValueError) as error:
        raise HTTPException(status_code=422, detail=str(error)) from error
    return {"classes": model.classes.tolist(), "probabilities": probabilities.tolist()}
