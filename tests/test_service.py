"""examples/service.py, under a real server on loopback."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import bosky
import pytest

from benches import service

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the server inherits a socket")

ROWS = [{"age": None if n % 7 == 0 else n, "town": "abc"[n % 3]} for n in range(120)]


@pytest.fixture(scope="module")
def model():
    return bosky.RandomForestClassifier(20, random_state=0).fit(ROWS, [0, 1, 1, 0] * 30).model_


@pytest.fixture(scope="module")
def request_route(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("service") / "forest.bosky"
    model.save(path)
    with service.run_server(path) as connect:

        def send_request(route, body=None):
            with closing(connect()) as connection:
                return service.send_request(connection, route, body)

        yield send_request


def test_concurrent_requests_get_their_own_responses(request_route, model):
    bodies = [*ROWS, ROWS[:5], ROWS, []]
    with ThreadPoolExecutor(8) as pool:
        responses = pool.map(lambda body: request_route("/predict", body), bodies)
    for body, response in zip(bodies, responses, strict=True):
        expected = {"classes": [0, 1], "probabilities": model.predict_proba(body).tolist()}
        assert response == (200, expected)


@pytest.mark.parametrize(
    "row", [{"town": "a"}, {"age": "old", "town": "a"}, {"age": {}, "town": "a"}]
)
def test_invalid_row_returns_status_422(request_route, row):
    status, response = request_route("/predict", row)
    assert status == 422
    assert "'age'" in response["detail"]


def test_model_route_returns_the_description(request_route, model):
    assert request_route("/model") == (200, model.describe())
