apiVersion: platform.example.org/v1
kind: Workspace
metadata: {name: search, namespace: default, labels: {tier: dev}}
spec: {team: search}
---
apiVersion: platform.example.org/v1
kind: Workspace
metadata: {name: billing, namespace: default, labels: {tier: test}}
spec: {team: billing}
---
apiVersion: platform.example.org/v1
kind: Workspace
metadata: {name: ledger, namespace: default, labels: {tier: test}}
spec: {team: ledger}
---
apiVersion: platform.example.org/v1
kind: Workspace
metadata: {name: payments, namespace: default, labels: {tier: prod}}
spec: {team: payments}
