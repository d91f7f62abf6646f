---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: mirrors.gitonly.dev
spec:
  group: gitonly.dev
  names:
    kind: Mirror
    listKind: MirrorList
    plural: mirrors
    singular: mirror
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.owner.kind
      name: Kind
      type: string
    - jsonPath: .spec.owner.name
      name: Owner
      type: string
    - jsonPath: .spec.hub
      name: Hub
      type: string
    - jsonPath: .spec.sources[0].url
      name: Source
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Mirror is what a spoke knows of one owner on a hub. The link
          writes its spec, and the spoke's guard its status.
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
            description: MirrorSpec has no credential, and of an owner's Helm values
              and patches only the names.
            properties:
              accounts:
                description: Accounts are those that the engine may impersonate for
                  the owner.
                items:
                  type: string
                type: array
              ancestors:
                description: Ancestors deploy or generate the owner. Neighbours read
                  the same files, and have a name only if they deploy here too.
                items:
                  description: Relative is another owner that matters when a fix is
                    written to Git.
                  properties:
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
                    sources:
                      items:
                        description: Source is where an owner's manifests come from.
                          URLs carry no credentials.
                        properties:
                          chart:
                            description: Chart is set when the manifests are rendered
                              from a Helm chart.
                            type: string
                          helm:
                            description: Helm is set when the source is known to be
                              a Helm chart.
                            properties:
                              inlineKeys:
                                description: |-
                                  InlineKeys name the values that the owner itself sets, as helm --set would. Where there are
                                  many, a key stands for all those below it, and * for all.
                                items:
                                  type: string
                                type: array
                              namespace:
                                description: Namespace is the release's.
                                type: string
                              ownerSources:
                                description: OwnerSources are where the owner's own
                                  manifest comes from, if an engine deploys it.
                                items:
                                  description: OwnerSource is a folder in Git that
                                    may declare an Application or a HelmRelease.
                                  properties:
                                    path:
                                      type: string
                                    revision:
                                      type: string
                                    url:
                                      type: string
                                  type: object
                                type: array
                              releaseName:
                                type: string
                              sourceKind:
                                description: SourceKind is the kind of Flux source
                                  that has the chart, such as GitRepository.
                                type: string
                              valueFiles:
                                description: ValueFiles are as the owner lists them.
                                  The last one wins.
                                items:
                                  type: string
                                type: array
                              valuesFrom:
                                description: ValuesFrom are the objects that a HelmRelease
                                  takes values from, as KIND/NAME.
                                items:
                                  type: string
                                type: array
                              version:
                                description: Version is the deployed version of a
                                  chart from a chart repository.
                                type: string
                            type: object
                          overrides:
                            description: |-
                              Overrides names the owner's own settings that change what the folder renders, with commas between them,
                              as in "kustomize.images,kustomize.patches". It is for someone who may not read the owner.
                            type: string
                          path:
                            type: string
                          ref:
                            description: Ref is the name under which this source lends
                              values files to another, as in $values/prod.yaml.
                            type: string
                          revision:
                            type: string
                          url:
                            type: string
                        type: object
                      type: array
                  required:
                  - owner
                  type: object
                type: array
              answers:
                description: Answers are to the status's requests.
                items:
                  description: RelayAnswer is the link's answer to a RelayRequest.
                  properties:
                    id:
                      type: string
                    message:
                      description: Message says why it was refused, or what it waits
                        for.
                      type: string
                    phase:
                      description: RelayPhase is how far a relayed pause has come.
                      type: string
                    rollback:
                      description: Rollback is about the one that was asked for at
                        RollbackAt.
                      properties:
                        message:
                          description: Message is in the guard's words. The engine's
                            own are not kept, since they can quote a Secret.
                          type: string
                        phase:
                          description: RollbackPhase is how far a rollback has come.
                          type: string
                        plan:
                          description: Plan is from the engine's own rehearsal. Only
                            Argo CD makes one.
                          properties:
                            more:
                              type: integer
                            namespaces:
                              description: Namespaces are all that the rollback writes
                                to. The empty name stands for cluster-scoped objects.
                              items:
                                type: string
                              type: array
                            steps:
                              description: Steps that change an image come first.
                                More counts those that are left out.
                              items:
                                description: RollbackStep is what a rollback does
                                  to one object.
                                properties:
                                  action:
                                    description: RollbackAction is the kind of a step.
                                    type: string
                                  data:
                                    description: |-
                                      Data is set if deleting the object would destroy data. If the rollback creates or changes the object,
                                      it is set only where Git no longer has the object, so that the engine deletes it when the window ends.
                                    type: boolean
                                  from:
                                    description: From are the images that go, and
                                      To are those that come.
                                    items:
                                      type: string
                                    type: array
                                  object:
                                    description: ObjectRef names an object that was
                                      written.
                                    properties:
                                      group:
                                        type: string
                                      kind:
                                        type: string
                                      name:
                                        type: string
                                      namespace:
                                        type: string
                                      resource:
                                        description: Resource is the plural name in
                                          the object's URL.
                                        type: string
                                      uid:
                                        description: |-
                                          UID is a type that holds unique ID values, including UUIDs.  Because we
                                          don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                                          intent and helps make sure that UIDs and names do not get conflated.
                                        type: string
                                      version:
                                        type: string
                                    required:
                                    - kind
                                    - name
                                    type: object
                                  to:
                                    items:
                                      type: string
                                    type: array
                                required:
                                - action
                                - object
                                type: object
                              type: array
                            unknown:
                              description: Unknown says what could not be learned.
                                The steps are then not all that the rollback does.
                              type: string
                          type: object
                      required:
                      - phase
                      type: object
                    rollbackAt:
                      format: date-time
                      type: string
                    until:
                      description: Until is when the hub ends it. That is before the
                        window's end if the hub allows less.
                      format: date-time
                      type: string
                  required:
                  - id
                  - phase
                  type: object
                type: array
              fingerprint:
                description: Fingerprint lets the link tell whether the rest is current.
                type: string
              hub:
                description: Identity is the writer's. A Mirror counts only while
                  the Hub that it names has the same.
                type: string
              identity:
                type: string
              ignore:
                description: Ignore has the rules that the hub's engine applies to
                  all owners.
                items:
                  description: IgnoreRule has the shape and the meaning of an entry
                    of Argo CD's ignoreDifferences.
                  properties:
                    group:
                      type: string
                    jqPathExpressions:
                      items:
                        type: string
                      type: array
                    jsonPointers:
                      items:
                        type: string
                      type: array
                    kind:
                      type: string
                    managedFieldsManagers:
                      items:
                        type: string
                      type: array
                    name:
                      type: string
                    namespace:
                      type: string
                  type: object
                type: array
              neighbours:
                items:
                  description: Relative is another owner that matters when a fix is
                    written to Git.
                  properties:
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
                    sources:
                      items:
                        description: Source is where an owner's manifests come from.
                          URLs carry no credentials.
                        properties:
                          chart:
                            description: Chart is set when the manifests are rendered
                              from a Helm chart.
                            type: string
                          helm:
                            description: Helm is set when the source is known to be
                              a Helm chart.
                            properties:
                              inlineKeys:
                                description: |-
                                  InlineKeys name the values that the owner itself sets, as helm --set would. Where there are
                                  many, a key stands for all those below it, and * for all.
                                items:
                                  type: string
                                type: array
                              namespace:
                                description: Namespace is the release's.
                                type: string
                              ownerSources:
                                description: OwnerSources are where the owner's own
                                  manifest comes from, if an engine deploys it.
                                items:
                                  description: OwnerSource is a folder in Git that
                                    may declare an Application or a HelmRelease.
                                  properties:
                                    path:
                                      type: string
                                    revision:
                                      type: string
                                    url:
                                      type: string
                                  type: object
                                type: array
                              releaseName:
                                type: string
                              sourceKind:
                                description: SourceKind is the kind of Flux source
                                  that has the chart, such as GitRepository.
                                type: string
                              valueFiles:
                                description: ValueFiles are as the owner lists them.
                                  The last one wins.
                                items:
                                  type: string
                                type: array
                              valuesFrom:
                                description: ValuesFrom are the objects that a HelmRelease
                                  takes values from, as KIND/NAME.
                                items:
                                  type: string
                                type: array
                              version:
                                description: Version is the deployed version of a
                                  chart from a chart repository.
                                type: string
                            type: object
                          overrides:
                            description: |-
                              Overrides names the owner's own settings that change what the folder renders, with commas between them,
                              as in "kustomize.images,kustomize.patches". It is for someone who may not read the owner.
                            type: string
                          path:
                            type: string
                          ref:
                            description: Ref is the name under which this source lends
                              values files to another, as in $values/prod.yaml.
                            type: string
                          revision:
                            type: string
                          url:
                            type: string
                        type: object
                      type: array
                  required:
                  - owner
                  type: object
                type: array
              object:
                description: 'Object is JSON: the owner''s ignore rules, inventory,
                  history and sync state, as if it deployed to its own cluster.'
                type: string
              owner:
                description: Owner is named as its marks name it.
                properties:
                  engine:
                    description: Engine is "Argo CD" or "Flux".
                    type: string
                  kind:
                    type: string
                  name:
                    description: Name is empty for an owner in another cluster that
                      has left no mark on the object.
                    type: string
                  namespace:
                    description: Namespace is empty for an owner in another cluster
                      whose mark does not name one.
                    type: string
                required:
                - engine
                - kind
                - name
                type: object
              sources:
                items:
                  description: Source is where an owner's manifests come from. URLs
                    carry no credentials.
                  properties:
                    chart:
                      description: Chart is set when the manifests are rendered from
                        a Helm chart.
                      type: string
                    helm:
                      description: Helm is set when the source is known to be a Helm
                        chart.
                      properties:
                        inlineKeys:
                          description: |-
                            InlineKeys name the values that the owner itself sets, as helm --set would. Where there are
                            many, a key stands for all those below it, and * for all.
                          items:
                            type: string
                          type: array
                        namespace:
                          description: Namespace is the release's.
                          type: string
                        ownerSources:
                          description: OwnerSources are where the owner's own manifest
                            comes from, if an engine deploys it.
                          items:
                            description: OwnerSource is a folder in Git that may declare
                              an Application or a HelmRelease.
                            properties:
                              path:
                                type: string
                              revision:
                                type: string
                              url:
                                type: string
                            type: object
                          type: array
                        releaseName:
                          type: string
                        sourceKind:
                          description: SourceKind is the kind of Flux source that
                            has the chart, such as GitRepository.
                          type: string
                        valueFiles:
                          description: ValueFiles are as the owner lists them. The
                            last one wins.
                          items:
                            type: string
                          type: array
                        valuesFrom:
                          description: ValuesFrom are the objects that a HelmRelease
                            takes values from, as KIND/NAME.
                          items:
                            type: string
                          type: array
                        version:
                          description: Version is the deployed version of a chart
                            from a chart repository.
                          type: string
                      type: object
                    overrides:
                      description: |-
                        Overrides names the owner's own settings that change what the folder renders, with commas between them,
                        as in "kustomize.images,kustomize.patches". It is for someone who may not read the owner.
                      type: string
                    path:
                      type: string
                    ref:
                      description: Ref is the name under which this source lends values
                        files to another, as in $values/prod.yaml.
                      type: string
                    revision:
                      type: string
                    url:
                      type: string
                  type: object
                type: array
              unrouted:
                description: Unrouted is set, and the owner's details are left out,
                  if it still exists but the link cannot tell where it deploys.
                type: boolean
            required:
            - hub
            - identity
            - object
            - owner
            type: object
          status:
            description: MirrorStatus is what the spoke asks of the hub. The link
              takes none of it on trust.
            properties:
              merges:
                description: Merges are the latest commits that brought a fix into
                  Git.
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
                maxItems: 20
                type: array
              recompareAt:
                description: RecompareAt and RetryAt ask, whenever they change, that
                  the engine compare afresh, or repeat a sync that the guard stopped.
                format: date-time
                type: string
              requests:
                items:
                  description: RelayRequest is a spoke's pause, as the link reads
                    it.
                  properties:
                    ended:
                      description: Ended is set once the window has. A request that
                        is merely missing ends nothing.
                      type: boolean
                    generation:
                      format: int64
                      type: integer
                    grant:
                      description: Grant is the window's latest.
                      properties:
                        at:
                          format: date-time
                          type: string
                        by:
                          type: string
                        reason:
                          type: string
                        ticket:
                          type: string
                        until:
                          format: date-time
                          type: string
                      required:
                      - at
                      - by
                      - reason
                      - until
                      type: object
                    id:
                      type: string
                    rollback:
                      description: Rollback is set on a pause for which the owner
                        is brought to an earlier revision.
                      properties:
                        at:
                          format: date-time
                          type: string
                        by:
                          type: string
                        deleteData:
                          description: DeleteData lets the engine delete objects that
                            hold data, where the owner prunes.
                          type: boolean
                        everywhere:
                          description: |-
                            Everywhere is set if By is a responder cluster-wide. If not, the rollback may write only where
                            the owner deploys already, and in Namespaces.
                          type: boolean
                        id:
                          description: |-
                            ID names the earlier revision exactly: the value that pins a Flux source, or an entry of an Application's history.
                            A commit that this history lacks follows, after a plus sign, the entry whose sources it is rendered with.
                          type: string
                        namespaces:
                          items:
                            type: string
                          type: array
                        plan:
                          description: Plan is what the plugin worked out from Git,
                            and showed. Like a reason, it is the responder's own word.
                          properties:
                            more:
                              type: integer
                            namespaces:
                              description: Namespaces are all that the rollback writes
                                to. The empty name stands for cluster-scoped objects.
                              items:
                                type: string
                              type: array
                            steps:
                              description: Steps that change an image come first.
                                More counts those that are left out.
                              items:
                                description: RollbackStep is what a rollback does
                                  to one object.
                                properties:
                                  action:
                                    description: RollbackAction is the kind of a step.
                                    type: string
                                  data:
                                    description: |-
                                      Data is set if deleting the object would destroy data. If the rollback creates or changes the object,
                                      it is set only where Git no longer has the object, so that the engine deletes it when the window ends.
                                    type: boolean
                                  from:
                                    description: From are the images that go, and
                                      To are those that come.
                                    items:
                                      type: string
                                    type: array
                                  object:
                                    description: ObjectRef names an object that was
                                      written.
                                    properties:
                                      group:
                                        type: string
                                      kind:
                                        type: string
                                      name:
                                        type: string
                                      namespace:
                                        type: string
                                      resource:
                                        description: Resource is the plural name in
                                          the object's URL.
                                        type: string
                                      uid:
                                        description: |-
                                          UID is a type that holds unique ID values, including UUIDs.  Because we
                                          don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                                          intent and helps make sure that UIDs and names do not get conflated.
                                        type: string
                                      version:
                                        type: string
                                    required:
                                    - kind
                                    - name
                                    type: object
                                  to:
                                    items:
                                      type: string
                                    type: array
                                required:
                                - action
                                - object
                                type: object
                              type: array
                            unknown:
                              description: Unknown says what could not be learned.
                                The steps are then not all that the rollback does.
                              type: string
                          type: object
                        rehearseOnly:
                          description: RehearseOnly stops the rollback once the engine
                            has said what it would do.
                          type: boolean
                        sharedWith:
                          description: SharedWith are the other owners that use the
                            pinned source, and so go back too.
                          items:
                            description: OwnerRef names the Application, ApplicationSet,
                              Kustomization or HelmRelease that manages an object.
                            properties:
                              engine:
                                description: Engine is "Argo CD" or "Flux".
                                type: string
                              kind:
                                type: string
                              name:
                                description: Name is empty for an owner in another
                                  cluster that has left no mark on the object.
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
                          type: array
                        sources:
                          items:
                            description: RollbackSource is the step back in one source.
                              From and To are commits if Git is set, and otherwise
                              chart versions or digests.
                            properties:
                              from:
                                type: string
                              git:
                                type: boolean
                              to:
                                type: string
                              url:
                                type: string
                            required:
                            - from
                            - to
                            type: object
                          type: array
                      required:
                      - at
                      - by
                      - id
                      - sources
                      type: object
                    window:
                      description: Window is the spoke's BreakGlass, as NAMESPACE/NAME.
                        Generation is the one that this was made from.
                      type: string
                  required:
                  - generation
                  - grant
                  - id
                  - window
                  type: object
                maxItems: 20
                type: array
              retryAt:
                format: date-time
                type: string
              watchedUntil:
                description: WatchedUntil asks for every comparison to be mirrored,
                  because a fix awaits its outcome.
                format: date-time
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
