apiVersion: v2
name: stateward
description: A Kubernetes operator for the risky day-2 work on any StatefulSet
type: application
kubeVersion: ">=1.30.0-0"
version: 0.1.0
appVersion: 0.1.0
