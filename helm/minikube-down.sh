#!/usr/bin/env bash
# Removes what minikube-up.sh installed, with its volumes and passwords. Minikube keeps running.
set -euo pipefail

helm uninstall datastreams --kube-context minikube --namespace datastreams --ignore-not-found --wait
minikube --profile minikube kubectl -- --context minikube delete namespace datastreams --ignore-not-found
