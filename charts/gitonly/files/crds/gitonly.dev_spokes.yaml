---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: spokes.gitonly.dev
spec:
  group: gitonly.dev
  names:
    kind: Spoke
    listKind: SpokeList
    plural: spokes
    singular: spoke
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.name
      name: Spoke
      type: string
    - jsonPath: .status.guardVersion
      name: Guard
      type: string
    - jsonPath: .status.mode
      name: Mode
      type: string
    - jsonPath: .status.owners
      name: Owners
      type: integer
    - jsonPath: .status.lastContact
      name: Last contact
      type: date
    - jsonPath: .status.problem
      name: Problem
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Spoke is on a hub, and says how the link finds one cluster. Only
          the link writes it.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: SpokeSpec names the object that has the engine's credentials
              for the cluster.
            properties:
              configMap:
                type: string
              engine:
                type: string
              key:
                type: string
              namespace:
                type: string
              secret:
                description: Secret is its name, and Key is the entry that an owner
                  names. With ConfigMap, the engine uses a cloud's identity instead.
                type: string
            required:
            - engine
            - namespace
            type: object
          status:
            description: SpokeStatus is what the link last found.
            properties:
              guardSeen:
                format: date-time
                type: string
              guardVersion:
                type: string
              identity:
                type: string
              isHub:
                description: IsHub is set if the credentials lead to the hub itself,
                  which needs no link.
                type: boolean
              lastContact:
                format: date-time
                type: string
              merges:
                description: Merges are the spoke's latest that the link has seen
                  their owners at. A rollback may go back to those.
                items:
                  description: Merge is a commit that brought a fix into Git. Argo
                    CD finds nothing to sync then, so its history lacks the commit.
                  properties:
                    at:
                      format: date-time
                      type: string
                    commit:
                      type: string
                    fixedAt:
                      description: FixedAt is when the fix was made, and At is when
                        Git was seen to have it.
                      format: date-time
                      type: string
                    owner:
                      description: OwnerRef names the Application, ApplicationSet,
                        Kustomization or HelmRelease that manages an object.
                      properties:
                        engine:
                          description: Engine is "Argo CD" or "Flux".
                          type: string
                        kind:
                          type: string
                        name:
                          description: Name is empty for an owner in another cluster
                            that has left no mark on the object.
                          type: string
                        namespace:
                          description: Namespace is empty for an owner in another
                            cluster whose mark does not name one.
                          type: string
                      required:
                      - engine
                      - kind
                      - name
                      type: object
                  required:
                  - at
                  - commit
                  - fixedAt
                  - owner
                  type: object
                type: array
              mode:
                type: string
              name:
                type: string
              noGuard:
                description: NoGuard is set if the cluster has answered that it has
                  none. GuardSeen is when its guard last reported.
                type: boolean
              owners:
                description: Owners counts those that deploy there.
                type: integer
              problem:
                description: Problem says why the mirrors are not current.
                type: string
              reportedAt:
                description: ReportedAt is when the link wrote this, and LastContact
                  when the cluster last answered it.
                format: date-time
                type: string
              server:
                type: string
            required:
            - owners
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
