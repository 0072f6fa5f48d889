import base64
import functools
import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import kubernetes_validate
import pytest

from datastreams.devstack.daemons import HOST
from datastreams.devstack.tools import KAFKA_VERSION
from tests.shipping.chart import Node, pod, render, run_helm

VALUES = {
    "default": {},
    "outside": {
        "existingSecret": "mine",
        "kafka": {
            "external": {"bootstrapServers": "a:1,b:1", "caSecret": "ca", "saslSecret": "login"}
        },
        "postgresql": {"external": {"urlSecret": "database"}},
        "image": {"tag": 7, "pullSecrets": ["registry"]},
        "pipelines": ["soap-to-db"],
    },
    "scaled": {
        "replicas": 2,
        "dedicated": {"event-to-file": {}, "payments": {"replicas": 3}},
        "files": {"accessMode": "ReadWriteMany", "storageClass": "shared"},
        "settings": {"PARTITIONS": 12},
        "env": {"LOG_FORMAT": "json", "LARGE": 10_000_000},
    },
    "public": {
        "ingress": {
            "enabled": True,
            "host": "streams.example.com",
            "tlsSecret": "tls",
            "annotations": {"example.com/on": True},
        },
        "serviceMonitor": {"enabled": True, "labels": {"release": "prometheus"}},
        "openPaths": ["/ws"],
    },
}


@functools.cache
def rendered(name):
    return render(VALUES[name])


def variables(manifest):
    return {each["name"]: each.get("value") for each in pod(manifest)["containers"][0]["env"]}


@pytest.mark.parametrize("name", VALUES)
def test_it_lints_and_fits_the_schemas_of_kubernetes(name):
    lint = run_helm("lint", "--strict", values=VALUES[name])
    assert lint.returncode == 0, lint.stdout
    for (kind, _), manifest in rendered(name).items():
        if kind != "ServiceMonitor":  # Prometheus's own kind
            kubernetes_validate.validate(manifest, "1.37", strict=True)


@pytest.mark.parametrize("name", VALUES)
def test_every_container_is_restricted_and_pinned(name):
    for (kind, _), manifest in rendered(name).items():
        if kind in ("Deployment", "StatefulSet", "Pod"):
            spec = pod(manifest)
            assert spec["securityContext"]["runAsNonRoot"]
            assert spec["securityContext"]["seccompProfile"] == {"type": "RuntimeDefault"}
            for container in spec["containers"] + spec.get("initContainers", []):
                assert container["image"].rpartition(":")[2][0].isdigit()
                assert container["securityContext"] == {
                    "allowPrivilegeEscalation": False,
                    "readOnlyRootFilesystem": True,
                    "capabilities": {"drop": ["ALL"]},
                }


def test_by_default_one_deployment_runs_the_three_streams_in_384_mi():
    manifests = rendered("default")
    assert [name for kind, name in manifests if kind == "Deployment"] == ["datastreams"]
    spec = pod(manifests["Deployment", "datastreams"])
    (container,) = spec["containers"]
    assert container["resources"]["limits"] == {"memory": "384Mi"}
    leaving = container["lifecycle"]["preStop"]["sleep"]["seconds"]
    assert spec["terminationGracePeriodSeconds"] > leaving + 10
    kafka = pod(manifests["StatefulSet", "datastreams-kafka"])["containers"][0]
    assert kafka["image"] == f"apache/kafka:{KAFKA_VERSION}"


def test_outside_services_replace_the_charts_own():
    assert {kind for kind, _ in rendered("outside")} == {"Deployment", "Service", "Pod"}


def test_a_dedicated_pipeline_leaves_the_main_deployment_and_takes_its_volume():
    main, files, payments = (
        rendered("scaled")["Deployment", f"datastreams{suffix}"]
        for suffix in ("", "-run-event-to-file", "-run-payments")
    )
    assert pod(main)["containers"][0]["args"][-1] == "database-to-rest,soap-to-db"
    assert pod(files)["containers"][0]["args"] == [
        "run",
        "--port",
        "8000",
        "--only",
        "event-to-file",
    ]
    assert [each["spec"]["replicas"] for each in (main, files, payments)] == [2, 1, 3]
    assert "files" in [volume["name"] for volume in pod(files)["volumes"]]
    assert "files" not in [volume["name"] for volume in pod(main)["volumes"]]
    selector = rendered("scaled")["Service", "datastreams"]["spec"]["selector"]
    assert not selector.items() <= files["spec"]["template"]["metadata"]["labels"].items()
    assert variables(main)["LARGE"] == "10000000"
    assert json.loads(variables(main)["DATASTREAMS"]) == {"PARTITIONS": 12}


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"replica": 2}, "replica"),
        ({"kafka": {"external": {"bootstrapServer": "a:1"}}}, "bootstrapServer"),
        ({"resources": {"limits": {"memroy": "1Gi"}}}, "memroy"),
        ({"dedicated": {"payments": {"replica": 2}}}, "replica"),
        ({"ingress": {"enabled": True}}, "ingress.host"),
        ({"pipelines": ["payments"], "dedicated": {"payments": {}}}, "leave at least one"),
    ],
)
def test_a_mistake_in_the_values_is_named(values, named):
    refused = run_helm("template", values=values)
    assert refused.returncode != 0
    assert named in refused.stderr


def test_djangos_deployment_checks_are_clean_behind_tls(tmp_path, bare_env):
    container = pod(rendered("public")["Deployment", "datastreams"])["containers"][0]
    env = Node(rendered("public"), tmp_path, bare_env).env(container)
    check = [sys.executable, "-m", "django", "check", "--deploy", "--fail-level=DEBUG"]
    assert "no issues (0 silenced)" in subprocess.check_output(check, env=env, text=True)
    assert "streams.example.com" in env["ALLOWED_HOSTS"].split(",")


def test_secrets_are_random_and_kept_across_upgrades(tmp_path):
    first = rendered("default")["Secret", "datastreams"]
    other = rendered("public")["Secret", "datastreams"]
    for key in first["data"].keys() - {"API_USERNAME"}:
        assert first["data"][key] != other["data"][key]
        assert len(base64.b64decode(first["data"][key])) >= 32

    answers = {
        "/api/v1/namespaces/default/secrets/datastreams": first,
        "/api": {"versions": ["v1"]},
        "/apis": {"groups": []},
        "/version": {"major": "1", "minor": "37", "gitVersion": "v1.37.0"},
    }
    for version, kind in {
        (each["apiVersion"], each["kind"]) for each in rendered("default").values()
    }:
        path = "/api/v1" if version == "v1" else f"/apis/{version}"
        listed = answers.setdefault(path, {"groupVersion": version, "resources": []})
        listed["resources"].append({"name": f"{kind.lower()}s", "kind": kind, "namespaced": True})
    for group in ("apps", "networking.k8s.io"):
        versions = [{"groupVersion": f"{group}/v1", "version": "v1"}]
        answers["/apis"]["groups"].append({"name": group, "versions": versions})

    class Cluster(BaseHTTPRequestHandler):
        def do_GET(self):
            answer = answers.get(self.path.partition("?")[0])
            self.send_response(200 if answer else 404)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(answer or {}).encode())

    with ThreadingHTTPServer((HOST, 0), Cluster) as cluster:
        threading.Thread(target=cluster.serve_forever, daemon=True).start()
        address = f"--kube-apiserver=http://{HOST}:{cluster.server_port}"
        (tmp_path / "config").touch()
        live = [address, f"--kubeconfig={tmp_path}/config", "--dry-run=server", "--is-upgrade"]
        upgraded = render({}, *live, "--disable-openapi-validation", "--take-ownership")
        cluster.shutdown()
    assert upgraded["Secret", "datastreams"]["data"] == first["data"]
