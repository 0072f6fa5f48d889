apiVersion: v2
name: datastreams
description: Kafka pipelines in typed Python, run as threads of a Django deployment
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
