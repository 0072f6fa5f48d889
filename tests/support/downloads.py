"""The programs that the tests fetch. Run this module to get them ahead of time."""

import os
import subprocess

from datastreams.devstack import tools

HELM_VERSION = "4.3.3"


def helm():
    def build(folder):
        # Unoptimised, which compiles sooner. It only has to render a few templates.
        flags = ["-gcflags=all=-N -l", "-ldflags=-s -w"]
        subprocess.run(
            ["go", "install", *flags, f"helm.sh/helm/v4/cmd/helm@v{HELM_VERSION}"],
            env=os.environ | {"GOBIN": str(folder), "CGO_ENABLED": "0"},
            cwd=folder,
            check=True,
        )

    return tools.cached(f"helm-{HELM_VERSION}", build) / "helm"


if __name__ == "__main__":
    for fetch in (tools.java_home, tools.postgres_programs, tools.kafka_jars, helm):
        print(fetch())
