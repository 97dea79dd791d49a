apiVersion: v2
name: crossplane
description: An independent, highly available implementation of Crossplane's core
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
