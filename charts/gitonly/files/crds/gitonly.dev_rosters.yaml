---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: rosters.gitonly.dev
spec:
  group: gitonly.dev
  names:
    kind: Roster
    listKind: RosterList
    plural: rosters
    singular: roster
  scope: Cluster
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Roster lists the owners that the guard has seen. An object whose owner is missing is an orphan only if that owner is listed:
          any other may be on a hub. Only the guard writes it.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          hubAccounts:
            description: HubAccounts are the ServiceAccounts here that an engine's
              tools make for a hub, as user names.
            items:
              type: string
            type: array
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
          owners:
            additionalProperties:
              type: string
            description: Owners are by KIND/NAMESPACE/NAME, which @HUB follows for
              a mirrored one. A value is when the owner was found gone, or empty.
            type: object
        type: object
    served: true
    storage: true
