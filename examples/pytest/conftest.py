"""Fixtures that give each test a cluster of its own, in one `keelson host`. Copy this file into your project."""

import base64
import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
import requests

CLUSTERS = "/apis/hosting.keelson/v1/clusters"


class Api:
    """A client of the server that a kubeconfig names."""

    def __init__(self, kubeconfig: dict[str, Any], folder: Path) -> None:
        cluster, user = kubeconfig["clusters"][0]["cluster"], kubeconfig["users"][0]["user"]
        folder = Path(tempfile.mkdtemp(dir=folder))

        def save(name: str, encoded: str) -> str:
            (folder / name).write_bytes(base64.b64decode(encoded))
            return str(folder / name)

        # For kubectl, or kubernetes.config.load_kube_config.
        self.kubeconfig: Path = folder / "kubeconfig"
        self.kubeconfig.write_text(json.dumps(kubeconfig))
        self.url: str = cluster["server"]
        self.session = requests.Session()
        self.session.trust_env = False  # or a proxy or a CA bundle in the environment would count
        self.session.verify = save("ca.crt", cluster["certificate-authority-data"])
        self.session.cert = (save("client.crt", user["client-certificate-data"]), save("client.key", user["client-key-data"]))

    def call(self, method: str, path: str, body: Any = None, **query: Any) -> Any:
        """Returns the response's JSON, or raises requests.HTTPError."""
        response = self.session.request(method, self.url + path, json=body, params=query, timeout=120)
        if not response.ok:
            raise requests.HTTPError(response.json()["message"], response=response)
        return response.json()


class Cluster:
    """One cluster: `api` is its administrator's client, and `control` calls its subresources at the host."""

    def __init__(self, host: Api, name: str, folder: Path) -> None:
        self.host, self.name = host, name
        self.api = Api(self.control("POST", "users", {"user": "admin", "groups": ["system:masters"]}), folder)

    def control(self, method: str, subresource: str, body: Any = None, **query: Any) -> Any:
        return self.host.call(method, f"{CLUSTERS}/{self.name}/{subresource}", body, **query)


@pytest.fixture(scope="session")
def host(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Api]:
    """The host exits when its standard input closes, so also if pytest is killed."""
    command = [os.environ.get("KEELSON_BIN", "keelson"), "host", "--for-tests", "--attached", "--secure-port=0"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        yield Api(json.loads(process.stdout.readline()), tmp_path_factory.mktemp("host"))


@pytest.fixture(scope="session")
def installed(host: Api, tmp_path_factory: pytest.TempPathFactory) -> Cluster:
    """The cluster that has the project's manifests."""
    host.call("POST", CLUSTERS, {"metadata": {"name": "installed"}, "spec": {"simulate": ["all"]}})
    prepared = Cluster(host, "installed", tmp_path_factory.mktemp("installed"))
    prepared.control("POST", "apply", {"paths": [str(Path(__file__).parent / "manifests.yaml")]})
    return prepared


@pytest.fixture
def cluster(installed: Cluster, tmp_path: Path) -> Iterator[Cluster]:
    name = installed.control("POST", "fork")["metadata"]["name"]
    yield Cluster(installed.host, name, tmp_path)
    installed.host.call("DELETE", f"{CLUSTERS}/{name}")
