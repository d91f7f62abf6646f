---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: hubs.gitonly.dev
spec:
  group: gitonly.dev
  names:
    kind: Hub
    listKind: HubList
    plural: hubs
    singular: hub
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.name
      name: Hub
      type: string
    - jsonPath: .spec.engine
      name: Engine
      type: string
    - jsonPath: .spec.identity
      name: Identity
      type: string
    - jsonPath: .spec.heartbeat
      name: Heartbeat
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Hub tells a spoke that another cluster's engine deploys to it, and as whom. That hub's link writes it every few seconds, as a
          heartbeat. The chart's admission policy lets only the identity that it names do so.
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
            description: HubSpec is what the link says of itself.
            properties:
              cluster:
                description: Cluster is the UID of the hub's Namespace kube-system,
                  and Name is its value clusterName, or else the start of that UID.
                type: string
              engine:
                type: string
              heartbeat:
                description: |-
                  Heartbeat is sent only while every Mirror is current. Since is when the link last began to mirror without a break.
                  Both are absent until the first mirrors are complete.
                format: date-time
                type: string
              identity:
                description: Identity is the user that the link writes as. It ends
                  in * if that is an AWS role, whose session name varies.
                type: string
              name:
                type: string
              since:
                format: date-time
                type: string
            required:
            - cluster
            - engine
            - identity
            - name
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
