"""Renders the chart, and stands in for a node that runs what it describes."""

import base64
import json
import re
import subprocess
import sys
from pathlib import Path

import yaml

from datastreams.devstack.daemons import HOST, free_port
from tests.support.deployment import ROOT
from tests.support.downloads import helm


def run_helm(*args, values=None):
    command = [helm(), *args, ROOT / "helm", "--values=-"]
    return subprocess.run(command, input=json.dumps(values or {}), capture_output=True, text=True)


def render(values=None, *args):
    """Return the manifests of a release named "datastreams", by kind and name."""
    done = run_helm("template", *args, "datastreams", values=values)
    assert done.returncode == 0, done.stderr
    documents = filter(None, yaml.safe_load_all(done.stdout))
    return {(each["kind"], each["metadata"]["name"]): each for each in documents}


def pod(manifest):
    return manifest["spec"].get("template", manifest)["spec"]


class Node:
    """Services become loopback, their ports free ones, and volumes folders. Nothing else changes.

    `secrets` are those that exist before the release, as {name: {key: text}}.
    """

    def __init__(self, manifests, folder, base_env, secrets=None):
        self.manifests = manifests
        self.folder = folder
        self.ports = {str(port): free_port() for port in (5432, 8000, 9092, 9093)}
        self._base_env = base_env | {"DJANGO_SETTINGS_MODULE": "sourcesink.settings"}
        self.secrets = dict(secrets or {})
        for (kind, name), manifest in manifests.items():
            if kind == "Secret":
                data = manifest["data"].items()
                self.secrets[name] = {key: base64.b64decode(text).decode() for key, text in data}

    def translate(self, text, container):
        for kind, name in self.manifests:
            if kind == "Service":
                text = re.sub(rf"(?<![\w-]){name}(\.default\.svc)?(?=:\d)", HOST, text)
        for port, free in self.ports.items():
            text = re.sub(rf"(^|[:=]){port}\b", rf"\g<1>{free}", text)
        for mount in container.get("volumeMounts", []):
            if mount["name"] != "tmp":
                text = text.replace(mount["mountPath"], str(self.folder / mount["name"]))
        return text.replace("0.0.0.0", HOST)

    def mount(self, spec):
        for volume in spec["volumes"]:
            folder = self.folder / volume["name"]
            folder.mkdir(parents=True, exist_ok=True)
            files = {}
            if "configMap" in volume:
                data = self.manifests["ConfigMap", volume["configMap"]["name"]]["data"].items()
                files = {name: self.translate(text, spec["containers"][0]) for name, text in data}
            elif "secret" in volume:
                files = self.secrets[volume["secret"]["secretName"]]
            for name, text in files.items():
                (folder / name).write_text(text)

    def env(self, container):
        env = dict(self._base_env)
        for source in container.get("envFrom", []):
            env |= self.secrets[source["secretRef"]["name"]]
        for variable in container.get("env", []):
            if reference := variable.get("valueFrom", {}).get("secretKeyRef"):
                env[variable["name"]] = self.secrets[reference["name"]][reference["key"]]
            else:
                env[variable["name"]] = self.translate(variable["value"], container)
        return env

    def command(self, container):
        words = container.get("command", ["datastreams"]) + container["args"]
        program, *args = (self.translate(word, container) for word in words)
        ours = Path(sys.executable).with_name(program)
        return [ours if ours.exists() else program, *args]

    def run(self, container):
        subprocess.run(self.command(container), env=self.env(container), check=True, timeout=200)

    def start_application(self, name, spawn, port=None):
        """Run a Deployment's pod until it is ready."""
        spec = pod(self.manifests["Deployment", name])
        self.mount(spec)
        for container in spec["initContainers"]:
            self.run(container)
        (container,) = spec["containers"]
        port = port or self.ports[str(container["ports"][0]["containerPort"])]
        command = [*self.command(container), f"--host={HOST}", f"--port={port}"]
        process = spawn(command, port, env=self.env(container), cwd=self.folder)
        process.env = self.env(container)
        return process.wait_until_ready()
