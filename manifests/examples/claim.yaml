# All that a team has to write.
apiVersion: platform.example.org/v1
kind: Workspace
metadata:
  name: payments
  namespace: default
spec:
  team: payments
  size: small
