---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: breakglasses.gitonly.dev
spec:
  group: gitonly.dev
  names:
    categories:
    - gitonly
    kind: BreakGlass
    listKind: BreakGlassList
    plural: breakglasses
    shortNames:
    - bg
    singular: breakglass
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .spec.target.kind
      name: Kind
      type: string
    - jsonPath: .spec.target.name
      name: Target
      type: string
    - jsonPath: .spec.grants[0].by
      name: By
      type: string
    - jsonPath: .spec.expiresAt
      name: Expires
      type: string
    - jsonPath: .spec.grants[0].reason
      name: Reason
      type: string
    - jsonPath: .spec.grants[0].at
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          BreakGlass records one window: who opened it and why, every change made under it, and how each
          ended. It lives in the namespace of the annotated object, in a Namespace itself, or in the guard's
          namespace for other cluster-scoped objects. Only the guard writes it.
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
            description: BreakGlassSpec is the window as it was asked for.
            properties:
              expiresAt:
                description: ExpiresAt is the end of the latest grant.
                format: date-time
                type: string
              grants:
                description: Grants are the opening, then each extension.
                items:
                  description: Grant is one opening or extension.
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
                minItems: 1
                type: array
              owner:
                description: Owner manages the target or, in the scope Owner, is the
                  owner whose objects are covered.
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
              pause:
                description: Pause is set on a window during which the engine does
                  not sync the window's owner.
                properties:
                  at:
                    format: date-time
                    type: string
                  by:
                    description: By and At are of the grant that first asked for the
                      pause. 0.2.0 did not record them.
                    type: string
                  fields:
                    description: |-
                      Fields are those that the responder sets for the pause, and that the guard puts back when it ends.
                      The suspension comes first, and then any pin. There are none under Argo CD, where the guard drops automated syncs.
                    items:
                      description: PauseField is an owner's spec.suspend, or the field
                        that pins its source to a revision.
                      properties:
                        before:
                          type: string
                        object:
                          description: ObjectRef names an object that was written.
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
                              description: Resource is the plural name in the object's
                                URL.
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
                        path:
                          items:
                            type: string
                          type: array
                        value:
                          description: Value and Before are JSON. Before is empty
                            if the field was absent.
                          type: string
                      required:
                      - object
                      - path
                      - value
                      type: object
                    type: array
                  object:
                    description: Object is the owner.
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
                        description: Resource is the plural name in the object's URL.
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
                  relay:
                    description: Relay is set if the owner is on a hub. Object is
                      then only its name, and there are no Fields.
                    properties:
                      hub:
                        description: Hub is that hub's name for people.
                        type: string
                      id:
                        description: ID is new for each pause that the hub is asked
                          for.
                        type: string
                      mirror:
                        type: string
                      pins:
                        description: Pins is set if a rollback pins the owner's source.
                        type: boolean
                    required:
                    - hub
                    - id
                    - mirror
                    type: object
                  rollback:
                    description: Rollback is set on a pause for which the owner is
                      brought to an earlier revision.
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
                            description: Steps that change an image come first. More
                              counts those that are left out.
                            items:
                              description: RollbackStep is what a rollback does to
                                one object.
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
                                  description: From are the images that go, and To
                                    are those that come.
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
                            description: Unknown says what could not be learned. The
                              steps are then not all that the rollback does.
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
                        type: array
                      sources:
                        items:
                          description: RollbackSource is the step back in one source.
                            From and To are commits if Git is set, and otherwise chart
                            versions or digests.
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
                required:
                - object
                type: object
              relayed:
                description: Relayed is set on a hub's window that the link has opened
                  for a spoke. The incident's record, which is reviewed, is the spoke's.
                properties:
                  by:
                    type: string
                  everywhere:
                    type: boolean
                  merges:
                    description: Merges are those of the spoke that the link has seen
                      the owner at.
                    items:
                      description: Merge is a commit that brought a fix into Git.
                        Argo CD finds nothing to sync then, so its history lacks the
                        commit.
                      properties:
                        at:
                          format: date-time
                          type: string
                        commit:
                          type: string
                        fixedAt:
                          description: FixedAt is when the fix was made, and At is
                            when Git was seen to have it.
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
                  namespaces:
                    items:
                      type: string
                    type: array
                  rollbackAt:
                    description: RollbackAt identifies the spoke's rollback. Everywhere
                      and Namespaces are where it may write, as in a Rollback.
                    format: date-time
                    type: string
                  spoke:
                    type: string
                  window:
                    description: Window and By are as the spoke gave them.
                    type: string
                required:
                - by
                - spoke
                - window
                type: object
              scope:
                description: Scope says what a window covers, besides its target.
                type: string
              target:
                description: |-
                  Target is the object that carries the annotation. In the scopes Owner and Namespace it may be a ConfigMap
                  that stands for them, and the window then covers nothing outside that ConfigMap's namespace.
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
                    description: Resource is the plural name in the object's URL.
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
              uiAllowedBy:
                description: UIAllowedBy is set if writes through Argo CD's UI may
                  use the window. They are recorded under this name.
                type: string
            required:
            - expiresAt
            - grants
            - scope
            - target
            type: object
          status:
            description: BreakGlassStatus is what happened under the window.
            properties:
              awaitingAnnotation:
                description: |-
                  AwaitingAnnotation is set from the admission of an opening, or of a pause, until the guard has read its annotation
                  back from the stored object. Meanwhile the guard pauses nothing, rolls nothing back and notifies nobody.
                type: boolean
              changes:
                description: Changes are in the order in which they were admitted.
                items:
                  description: Change is one field changed, or one object deleted,
                    under a window.
                  properties:
                    after:
                      type: string
                    at:
                      format: date-time
                      type: string
                    before:
                      description: |-
                        Before and After are JSON, and empty where the field is absent. Secret values,
                        credentials and very long strings are replaced by "gitonly-hash:" and a keyed hash.
                      type: string
                    by:
                      type: string
                    cause:
                      description: Cause says why a change has its outcome. docs/reference/records.md
                        lists the causes of each outcome.
                      type: string
                    class:
                      description: Class says what a changed field means to Git.
                      type: string
                    commit:
                      description: Commit is the revision that brought an InGit or
                        an Overridden.
                      type: string
                    drifted:
                      description: Drifted is set when Before was not Git's value
                        either.
                      type: boolean
                    evidence:
                      description: Evidence is what the guard has seen of a change.
                        It is the guard's own working state.
                      properties:
                        attempt:
                          description: Attempt is the last admitted write that would
                            end the change.
                          properties:
                            at:
                              format: date-time
                              type: string
                            cause:
                              description: Cause says why a change has its outcome.
                                docs/reference/records.md lists the causes of each
                                outcome.
                              type: string
                            commit:
                              type: string
                            doubted:
                              description: Doubted is set if the write is overdue,
                                or repeats one that was refused. It is then not taken
                                to be stored without evidence.
                              type: boolean
                            dryRun:
                              type: boolean
                            outcome:
                              description: Outcome, Cause and Commit become the change's
                                if the write is stored.
                              type: string
                            refused:
                              description: Refused is set once the write can no longer
                                be stored.
                              type: boolean
                            resourceVersion:
                              description: ResourceVersion is the object's before
                                the write, and Revision is its owner's.
                              type: string
                            revision:
                              type: string
                          required:
                          - at
                          - cause
                          - outcome
                          type: object
                        awaitingStorage:
                          description: AwaitingStorage is set from the change's admission
                            until its value is seen on the stored object.
                          type: boolean
                        awaitingSync:
                          description: AwaitingSync is set while the engine reports
                            the object as Synced, if that does not prove that Git
                            has the value.
                          type: boolean
                        deleted:
                          description: Deleted is a deleted object as JSON, written
                            as Before is. It is kept for about a minute, to tell what
                            a replacement changes.
                          type: string
                        gitValue:
                          description: GitValue is the first value that the engine
                            sent for a drifted field, written as Before is, with null
                            for none.
                          type: string
                        hashKey:
                          description: HashKey identifies the key of the hashes in
                            Before and After.
                          type: string
                        heldInDryRun:
                          description: HeldInDryRun is set once the engine's dry run
                            has been shown the fix. From then on, its Synced says
                            nothing about Git.
                          type: boolean
                        manager:
                          description: Manager is the field manager of the write that
                            is awaited.
                          type: string
                        maybeIn:
                          description: MaybeIn is the first revision at which that
                            was so. Git may have had the value since then, so no later
                            one is credited with it.
                          type: string
                        releasedAt:
                          description: ReleasedAt is when the last window that held
                            the change in dry runs ended.
                          format: date-time
                          type: string
                        resourceVersion:
                          description: ResourceVersion is the newest version of the
                            object that the outcome accounts for. Older ones prove
                            nothing.
                          type: string
                        unseen:
                          description: Unseen is set while the guard cannot see the
                            owner, as on a spoke with no link. Git may then have the
                            value already.
                          type: boolean
                      type: object
                    irreversible:
                      description: Irreversible is set if the API server lets nobody
                        undo the change. It stays held until Git has it.
                      type: boolean
                    object:
                      description: ObjectRef names an object that was written.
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
                          description: Resource is the plural name in the object's
                            URL.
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
                    outcome:
                      description: Outcome says how a change stands.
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
                    partOfPause:
                      description: PartOfPause is set on a field that pauses the owner.
                        The guard puts it back, and it is not meant for Git.
                      type: boolean
                    path:
                      description: Path names the field for people. It is empty when
                        the object was deleted.
                      type: string
                    position:
                      description: Position is where a removed list item stood.
                      type: integer
                    replacement:
                      description: Replacement is set if the object was deleted, and
                        then created with this change. By is who deleted it.
                      type: boolean
                    revision:
                      description: Revision identifies what the owner had last compared
                        when the change was made.
                      type: string
                    settledAt:
                      format: date-time
                      type: string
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
                    steps:
                      description: 'Steps name the field for programs, as managedFields
                        does: f:spec, f:ports, k:{"port":80}.'
                      items:
                        type: string
                      type: array
                    transient:
                      description: Transient is set on a request that the engine consumes,
                        such as a sync. It is never held.
                      type: boolean
                    unconfirmed:
                      description: Unconfirmed is set while the outcome rests on a
                        write that was admitted, and has not been seen stored.
                      type: boolean
                    viaUI:
                      description: ViaUI is set if the change was made through Argo
                        CD's UI. By is then who allowed that.
                      type: boolean
                  required:
                  - at
                  - by
                  - class
                  - object
                  - outcome
                  type: object
                type: array
              closeCause:
                description: 'CloseCause says why a window ended that nobody closed:
                  Deleted or AnnotationMissing.'
                type: string
              closedAt:
                description: ClosedAt is set when the window ended before it expired.
                format: date-time
                type: string
              closedBy:
                type: string
              created:
                description: |-
                  Created are the objects, of the kinds that the guard may list, that people created in the window's namespaces
                  while it was open. CreatedComplete is set once the guard has looked after the window's end.
                items:
                  description: CreatedObject is an object that a person created by
                    hand while a window was open.
                  properties:
                    at:
                      format: date-time
                      type: string
                    by:
                      description: By is who created it. That is known only in a namespace
                        with the label gitonly.dev/creates.
                      type: string
                    object:
                      description: Object has no UID until the guard has seen it stored.
                        Until then, a * stands for the part of a name that the API
                        server generates.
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
                          description: Resource is the plural name in the object's
                            URL.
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
                    unconfirmed:
                      description: Unconfirmed is set if the object names no field
                        manager, so that a controller may have created it, or if it
                        has not been seen stored.
                      type: boolean
                  required:
                  - at
                  - object
                  type: object
                type: array
              createdComplete:
                type: boolean
              earlierRollbacks:
                description: EarlierRollbacks are the last few that a later rollback
                  in this window has replaced.
                items:
                  description: RollbackReport is a rollback, and how it stands or
                    ended.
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
                    message:
                      type: string
                    namespaces:
                      items:
                        type: string
                      type: array
                    phase:
                      description: RollbackPhase is how far a rollback has come.
                      type: string
                    plan:
                      description: Plan is what the plugin worked out from Git, and
                        showed. Like a reason, it is the responder's own word.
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
                          description: Steps that change an image come first. More
                            counts those that are left out.
                          items:
                            description: RollbackStep is what a rollback does to one
                              object.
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
                                description: From are the images that go, and To are
                                  those that come.
                                items:
                                  type: string
                                type: array
                              object:
                                description: ObjectRef names an object that was written.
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
                                    description: Resource is the plural name in the
                                      object's URL.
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
                          description: Unknown says what could not be learned. The
                            steps are then not all that the rollback does.
                          type: string
                      type: object
                    rehearseOnly:
                      description: RehearseOnly stops the rollback once the engine
                        has said what it would do.
                      type: boolean
                    sharedWith:
                      description: SharedWith are the other owners that use the pinned
                        source, and so go back too.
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
                      type: array
                    sources:
                      items:
                        description: RollbackSource is the step back in one source.
                          From and To are commits if Git is set, and otherwise chart
                          versions or digests.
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
                type: array
              merges:
                description: Merges are the commits that brought the window's fixes
                  into Git. A later rollback may go back to one.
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
              parts:
                description: Parts hold the changes that are not in Changes. Only
                  a window over many objects has any.
                items:
                  description: PartSummary stands in a BreakGlass for the changes
                    that a BreakGlassPart holds.
                  properties:
                    by:
                      description: By are all who made the changes.
                      items:
                        type: string
                      type: array
                    changes:
                      description: Changes counts the changes, and Outstanding those
                        that are neither in Git nor undone.
                      type: integer
                    id:
                      description: ID ends the part's name, which is that of the BreakGlass,
                        a hyphen, and this.
                      pattern: ^[a-z0-9]+$
                      type: string
                    irreversible:
                      description: Irreversible counts the outstanding changes that
                        nobody can undo.
                      type: integer
                    lastLossAt:
                      description: LastLossAt is when one of the changes last ended
                        without reaching Git.
                      format: date-time
                      type: string
                    outstanding:
                      type: integer
                  required:
                  - changes
                  - id
                  type: object
                type: array
              relay:
                description: RelayStatus says how a relayed pause stands on the hub.
                properties:
                  message:
                    description: Message says why it was refused, or what it waits
                      for.
                    type: string
                  phase:
                    description: RelayPhase is how far a relayed pause has come.
                    type: string
                  until:
                    description: Until is when the hub ends it. That is before the
                      window's end if the hub allows less.
                    format: date-time
                    type: string
                required:
                - phase
                type: object
              resumedAt:
                description: ResumedAt is when the guard ended the window's pause.
                format: date-time
                type: string
              reviews:
                description: Reviews are the sign-offs. Adding one is the only change
                  that a person can make to a record.
                items:
                  description: Review is a sign-off of a window that has ended, by
                    someone who had no part in it.
                  properties:
                    at:
                      format: date-time
                      type: string
                    by:
                      description: By and At are stamped by the guard.
                      type: string
                    comment:
                      maxLength: 1000
                      type: string
                    ticket:
                      maxLength: 256
                      type: string
                  required:
                  - comment
                  type: object
                maxItems: 20
                type: array
              rollback:
                description: RollbackStatus is what the engine has reported of a rollback.
                properties:
                  message:
                    description: Message is in the guard's words. The engine's own
                      are not kept, since they can quote a Secret.
                    type: string
                  phase:
                    description: RollbackPhase is how far a rollback has come.
                    type: string
                  plan:
                    description: Plan is from the engine's own rehearsal. Only Argo
                      CD makes one.
                    properties:
                      more:
                        type: integer
                      namespaces:
                        description: Namespaces are all that the rollback writes to.
                          The empty name stands for cluster-scoped objects.
                        items:
                          type: string
                        type: array
                      steps:
                        description: Steps that change an image come first. More counts
                          those that are left out.
                        items:
                          description: RollbackStep is what a rollback does to one
                            object.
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
                              description: From are the images that go, and To are
                                those that come.
                              items:
                                type: string
                              type: array
                            object:
                              description: ObjectRef names an object that was written.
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
                                  description: Resource is the plural name in the
                                    object's URL.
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
                        description: Unknown says what could not be learned. The steps
                          are then not all that the rollback does.
                        type: string
                    type: object
                required:
                - phase
                type: object
              state:
                description: State follows the clock within seconds while a guard
                  runs. OpenAt is exact.
                type: string
              warnedFor:
                description: WarnedFor is the expiry of which an Event has given notice.
                format: date-time
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
