"""What a test can do to its cluster. Run with: pytest examples/pytest"""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import requests

MAPS = "/api/v1/namespaces/default/configmaps"


def named(name):
    return {"metadata": {"name": name}}


@pytest.mark.parametrize("run", range(2))
def test_each_test_has_a_fork(cluster, run):
    assert cluster.api.call("GET", MAPS + "/settings")["data"] == {"colour": "blue"}
    cluster.api.call("DELETE", MAPS + "/settings")


def test_a_write_is_made_and_its_answer_lost(cluster):
    fault = cluster.control("POST", "faults", {"match": {"name": "a"}, "loseResponse": True, "code": 504, "times": 1})
    with pytest.raises(requests.HTTPError, match="injected"):
        cluster.api.call("POST", MAPS, named("a"))
    with pytest.raises(requests.HTTPError, match="already exists"):
        cluster.api.call("POST", MAPS, named("a"))
    creates = cluster.control("GET", "requests", verbs="create", resource="configmaps")["items"]
    assert [(r["code"], r["changed"]) for r in creates] == [(504, True), (409, False)]
    assert cluster.control("GET", "faults", id=fault["id"])["hits"] == 1


def test_mistakes_are_refused(cluster):
    with pytest.raises(requests.HTTPError, match='did you mean "configmaps"'):
        cluster.control("GET", "requests", resource="configmap")
    with pytest.raises(requests.HTTPError, match='no parameter "verb"'):
        cluster.control("GET", "requests", verb="create")
    with pytest.raises(requests.HTTPError, match='unknown field "match.verb"'):
        cluster.control("POST", "faults", {"match": {"verb": "create"}, "code": 500})


def test_a_pod_is_ready_when_the_clock_says(cluster):
    def ready():
        cluster.control("POST", "settle")
        return cluster.api.call("GET", "/api/v1/namespaces/default/pods/web")["status"]["containerStatuses"][0]["ready"]

    cluster.control("POST", "clock")
    cluster.control("POST", "podrules", {"rules": [{"image": "web", "readyAfterSeconds": 600}]})
    cluster.api.call("POST", "/api/v1/namespaces/default/pods", {**named("web"), "spec": {"containers": [{"name": "c", "image": "web"}]}})
    assert not ready()
    cluster.control("POST", "clock", {"step": "11m"})
    assert ready()


class Refuser(BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        review["response"] = {"uid": review.pop("request")["uid"], "allowed": False, "status": {"message": "not today"}}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(review).encode())


def test_a_webhook_is_routed_to_this_process(cluster):
    cluster.api.call("POST", "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations", {**named("guard"), "webhooks": [{
        "name": "guard.example.com", "sideEffects": "None", "admissionReviewVersions": ["v1"],
        "clientConfig": {"service": {"namespace": "system", "name": "guard"}},
        "rules": [{"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]}],
    }]})
    with HTTPServer(("127.0.0.1", 0), Refuser) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        cluster.control("POST", "routes", {"namespace": "system", "name": "guard", "url": f"http://127.0.0.1:{server.server_port}"})
        with pytest.raises(requests.HTTPError, match="not today"):
            cluster.api.call("POST", MAPS, named("a"))
