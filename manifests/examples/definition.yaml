# The API that the platform offers: a Workspace is a place for one team to run things.
apiVersion: apiextensions.crossplane.io/v1
kind: CompositeResourceDefinition
metadata:
  name: xworkspaces.platform.example.org
spec:
  group: platform.example.org
  names:
    kind: XWorkspace
    plural: xworkspaces
  claimNames:
    kind: Workspace
    plural: workspaces
  versions:
    - name: v1
      served: true
      referenceable: true
      additionalPrinterColumns:
        - name: SIZE
          type: string
          jsonPath: .spec.size
        - name: TEAM-NAMESPACE
          type: string
          jsonPath: .status.namespace
      schema:
        openAPIV3Schema:
          description: A namespace for one team, with a quota and the right to work in it.
          type: object
          properties:
            spec:
              type: object
              required: [team]
              properties:
                team:
                  description: The team, as its group is known to the cluster.
                  type: string
                  maxLength: 58
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                  x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: a workspace cannot change teams
                size:
                  description: How much the team may run.
                  type: string
                  enum: [small, medium, large]
                  default: small
            status:
              type: object
              properties:
                namespace:
                  description: The namespace that was made for the team.
                  type: string
