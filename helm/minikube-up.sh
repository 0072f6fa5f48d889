#!/usr/bin/env bash
# Builds the image in minikube, installs or upgrades the chart, and tests it.
# Arguments go to Helm, for example: helm/minikube-up.sh --set replicas=2
set -euo pipefail
chart=$(cd "$(dirname "$0")" && pwd)
release=(--kube-context minikube --namespace datastreams)

minikube --profile minikube status >/dev/null || minikube --profile minikube start --memory 4g
# A new tag for each build makes an upgrade replace the pods.
tag=build-$(date +%Y%m%d-%H%M%S)
minikube --profile minikube image build --tag "datastreams:$tag" "$chart/.."
helm upgrade --install datastreams "$chart" "${release[@]}" --create-namespace \
    --set "image.tag=$tag" --set image.pullPolicy=Never --wait --timeout 15m "$@"
helm test datastreams "${release[@]}" --logs
