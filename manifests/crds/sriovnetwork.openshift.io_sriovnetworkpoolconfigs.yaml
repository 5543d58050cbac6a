---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: sriovnetworkpoolconfigs.sriovnetwork.openshift.io
spec:
  group: sriovnetwork.openshift.io
  names:
    categories:
    - sriov
    kind: SriovNetworkPoolConfig
    listKind: SriovNetworkPoolConfigList
    plural: sriovnetworkpoolconfigs
    shortNames:
    - sriovpool
    singular: sriovnetworkpoolconfig
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.members
      name: Members
      type: integer
    - jsonPath: .status.limit
      name: Limit
      type: integer
    - jsonPath: .status.queued
      name: Queued
      type: integer
    - jsonPath: .status.blocked
      name: Blocked
      type: integer
    - jsonPath: .status.draining
      name: Draining
      type: integer
    - jsonPath: .status.failed
      name: Failed
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.rollout.stage
      name: Stage
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: |-
          SriovNetworkPoolConfig groups nodes and says how many of them may be drained at once, and when.
          Nodes in no pool are drained one at a time.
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
            description: The pool's nodes and its rules for draining them.
            properties:
              drain:
                description: When drains may start, and what happens when one is held
                  up.
                properties:
                  canary:
                    anyOf:
                    - type: integer
                    - type: string
                    description: 'How many of the nodes that a change affects go first,
                      alone: a number, or a percentage, which is rounded up.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a number from 0 to 1000000 without quotes,
                        or a percentage from 1% to 100%
                      rule: 'type(self) == int ? self >= 0 && self <= 1000000 : self.matches(''^(100|[1-9][0-9]?)%$'')'
                  countUnavailable:
                    description: Nodes that are NotReady, or that someone else cordoned,
                      use up slots too.
                    type: boolean
                  evictUnmanaged:
                    description: Also evict pods that nothing would create again.
                      Otherwise such a pod blocks its node.
                    type: boolean
                  fence:
                    description: |-
                      Cordon (default) keeps the node cordoned throughout. Devices lifts the cordon once the VFs are
                      withdrawn, so that pods needing no VF keep landing. Taint does the same with a NoSchedule taint in place
                      of that brief cordon. A reboot always keeps a cordon.
                    enum:
                    - Cordon
                    - Devices
                    - Taint
                    type: string
                  maxFailures:
                    description: Failed nodes that halt the pool. The default is the
                      limit that maxUnavailable gives.
                    maximum: 1000000
                    minimum: 1
                    type: integer
                  onClosedBudget:
                    description: |-
                      Try cordons a node that only a PodDisruptionBudget blocks, and asks for the evictions all the same. Known (default) does
                      so for the pods of Longhorn, CloudNativePG, KubeVirt and Strimzi. Wait never does.
                    enum:
                    - Known
                    - Try
                    - Wait
                    type: string
                  onShortage:
                    description: Hold (default) starts no node whose change would
                      leave more pods without VFs than before. Proceed starts it.
                    enum:
                    - Hold
                    - Proceed
                    type: string
                  onTimeout:
                    description: |-
                      Release (default) gives back the node and its slot and tries again later. Force deletes the
                      pods, past their PodDisruptionBudgets.
                    enum:
                    - Release
                    - Force
                    type: string
                  paused:
                    description: Start no new drain. Running drains finish.
                    type: boolean
                  promoted:
                    description: The revision that may go on, past a Manual promotion
                      and past a shortage. kubectl sluice plan prints it.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a revision as kubectl sluice plan prints it,
                        such as c51f0a9e
                      rule: self == "" || self.matches('^[a-f][0-9a-f]{7}$')
                  promotion:
                    description: Automatic (default) goes on after the canary's soak.
                      Manual waits for kubectl sluice promote, or for promoted.
                    enum:
                    - Automatic
                    - Manual
                    type: string
                  soak:
                    description: How long to wait after the canary, and after each
                      topology domain, such as "10m".
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration in h, m, s or ms, such as 10m or
                        1h30m
                      rule: self == "" || self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$')
                  steer:
                    description: Taint the waiting nodes PreferNoSchedule, so that
                      evicted pods move once. The default is true.
                    type: boolean
                  timeout:
                    description: |-
                      How long a drain may be blocked or refused, such as "10m" (the default). A pod's own grace
                      period does not count.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a positive duration in h, m, s or ms, such
                        as 10m or 1h30m
                      rule: self == "" || self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$')
                        && self.matches('[1-9]')
                  topologyKey:
                    description: A label of the Nodes, such as topology.kubernetes.io/zone.
                      The nodes with one value are finished before the next begin.
                    maxLength: 317
                    type: string
                  verify:
                    description: A pod that must be Ready on each changed node before
                      the next stage begins.
                    properties:
                      namespace:
                        description: Only pods of this namespace count. Unset, those
                          of any do.
                        maxLength: 63
                        type: string
                      podSelector:
                        description: A pod that it selects must be Ready on each changed
                          node.
                        properties:
                          matchExpressions:
                            description: matchExpressions is a list of label selector
                              requirements. The requirements are ANDed.
                            items:
                              description: |-
                                A label selector requirement is a selector that contains values, a key, and an operator that
                                relates the key and values.
                              properties:
                                key:
                                  description: key is the label key that the selector
                                    applies to.
                                  type: string
                                operator:
                                  description: |-
                                    operator represents a key's relationship to a set of values.
                                    Valid operators are In, NotIn, Exists and DoesNotExist.
                                  type: string
                                values:
                                  description: |-
                                    values is an array of string values. If the operator is In or NotIn,
                                    the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                    the values array must be empty. This array is replaced during a strategic
                                    merge patch.
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                              required:
                              - key
                              - operator
                              type: object
                            type: array
                            x-kubernetes-list-type: atomic
                          matchLabels:
                            additionalProperties:
                              type: string
                            description: |-
                              matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                              map is equivalent to an element of matchExpressions, whose key field is "key", the
                              operator is "In", and the values array contains only "value". The requirements are ANDed.
                            type: object
                        type: object
                        x-kubernetes-map-type: atomic
                    required:
                    - podSelector
                    type: object
                  waitFor:
                    description: Pods that are left to finish.
                    properties:
                      closeNodes:
                        description: Meanwhile no new pod gets the affected resources
                          on the nodes that are next to change.
                        type: boolean
                      podSelector:
                        description: The pods, in any namespace.
                        properties:
                          matchExpressions:
                            description: matchExpressions is a list of label selector
                              requirements. The requirements are ANDed.
                            items:
                              description: |-
                                A label selector requirement is a selector that contains values, a key, and an operator that
                                relates the key and values.
                              properties:
                                key:
                                  description: key is the label key that the selector
                                    applies to.
                                  type: string
                                operator:
                                  description: |-
                                    operator represents a key's relationship to a set of values.
                                    Valid operators are In, NotIn, Exists and DoesNotExist.
                                  type: string
                                values:
                                  description: |-
                                    values is an array of string values. If the operator is In or NotIn,
                                    the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                    the values array must be empty. This array is replaced during a strategic
                                    merge patch.
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                              required:
                              - key
                              - operator
                              type: object
                            type: array
                            x-kubernetes-list-type: atomic
                          matchLabels:
                            additionalProperties:
                              type: string
                            description: |-
                              matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                              map is equivalent to an element of matchExpressions, whose key field is "key", the
                              operator is "In", and the values array contains only "value". The requirements are ANDed.
                            type: object
                        type: object
                        x-kubernetes-map-type: atomic
                      timeout:
                        description: How long after a node's request its pods are
                          evicted like any other, such as "24h". Unset, they never
                          are.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration in h, m, s or ms, such as 24h
                          rule: self == "" || self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$')
                    type: object
                  windows:
                    description: Drains start only inside one of these. None means
                      always.
                    items:
                      description: Window is a weekly period in which drains may start.
                      properties:
                        days:
                          description: 'Days on which the window opens: Mon, Tue,
                            Wed, Thu, Fri, Sat, Sun. None means every day.'
                          items:
                            maxLength: 32
                            type: string
                            x-kubernetes-validations:
                            - message: must be one of Mon, Tue, Wed, Thu, Fri, Sat,
                                Sun
                              rule: self.matches('^(?i)((mon|fri|sun)(day)?|tue(sday)?|wed(nesday)?|thu(rsday)?|sat(urday)?)$')
                          maxItems: 14
                          type: array
                        end:
                          description: When it closes, as "04:00". At or before start,
                            it closes on the next day.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a time of day from 00:00 to 23:59
                            rule: self.matches('^([01]?[0-9]|2[0-3]):[0-5][0-9]$')
                        start:
                          description: When it opens, as "22:00".
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a time of day from 00:00 to 23:59
                            rule: self.matches('^([01]?[0-9]|2[0-3]):[0-5][0-9]$')
                        timeZone:
                          description: IANA time zone, such as "Europe/Berlin". The
                            default is UTC.
                          maxLength: 64
                          type: string
                      required:
                      - end
                      - start
                      type: object
                    maxItems: 64
                    type: array
                type: object
                x-kubernetes-validations:
                - message: soak and verify need a stage to follow; set canary or topologyKey
                  rule: has(self.canary) || self.?topologyKey.orValue("") != "" ||
                    self.?soak.orValue("") == "" && !has(self.verify)
              maxUnavailable:
                anyOf:
                - type: integer
                - type: string
                description: |-
                  Most nodes in a drain at once: a number, or "1%" to "100%" of the members, rounded down but
                  never below 1. Unset is 1, "100%" is no limit, and 0 drains nothing.
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: must be a number from 0 to 1000000 without quotes, or a
                    percentage from 1% to 100%
                  rule: 'type(self) == int ? self >= 0 && self <= 1000000 : self.matches(''^(100|[1-9][0-9]?)%$'')'
              nodeSelector:
                description: The pool's nodes; unset or empty selects all. A node
                  in two pools is not drained.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: may have at most 64 matchLabels and 64 matchExpressions
                  rule: (!has(self.matchLabels) || size(self.matchLabels) <= 64) &&
                    (!has(self.matchExpressions) || size(self.matchExpressions) <=
                    64)
                - message: an operator must be In or NotIn with values, or Exists
                    or DoesNotExist without
                  rule: '!has(self.matchExpressions) || self.matchExpressions.all(e,
                    e.operator in (has(e.values) && size(e.values) > 0 ? [''In'',
                    ''NotIn''] : [''Exists'', ''DoesNotExist'']))'
                - message: an expression may have at most 10000 values
                  rule: '!has(self.matchExpressions) || self.matchExpressions.all(e,
                    !has(e.values) || size(e.values) <= 10000)'
              ovsHardwareOffloadConfig:
                description: Open vSwitch hardware offload on OpenShift, for the nodes
                  of a role that have a PF in switchdev mode. Such a pool has no members.
                properties:
                  name:
                    description: Name of the MachineConfigPool.
                    maxLength: 253
                    type: string
                type: object
              rdmaMode:
                description: |-
                  Whether RDMA devices are shared by all network namespaces or exclusive to one. Changing it
                  reboots the nodes; unset leaves them as they are.
                enum:
                - shared
                - exclusive
                type: string
            type: object
            x-kubernetes-validations:
            - fieldPath: .ovsHardwareOffloadConfig
              message: cannot be combined with nodeSelector or maxUnavailable; use
                two pools
              rule: self.?ovsHardwareOffloadConfig.?name.orValue("") == "" || !has(self.nodeSelector)
                && !has(self.maxUnavailable)
          status:
            default:
              observedGeneration: -1
            description: The pool's rollout.
            properties:
              blocked:
                description: Nodes that cannot start a drain.
                type: integer
              conditions:
                description: |-
                  Ready: the pool is valid and no member has a change outstanding. Matched: it has a member.
                  Reconciling or Stalled is there while it is not Ready.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              draining:
                description: Nodes that hold a slot.
                type: integer
              failed:
                description: Nodes whose change failed and awaits a retry.
                type: integer
              limit:
                description: Most nodes in a drain at once.
                type: integer
              members:
                description: Nodes that the selector matches.
                type: integer
              observedGeneration:
                description: The generation this status describes.
                format: int64
                type: integer
              queued:
                description: Nodes waiting for their turn.
                type: integer
              rollout:
                description: The stage of the present revision.
                properties:
                  canaries:
                    description: The nodes that go first, while it is their turn.
                    items:
                      type: string
                    type: array
                  domain:
                    description: The value of topologyKey whose turn it is.
                    type: string
                  finishedRevision:
                    description: The last revision that every member had.
                    type: string
                  message:
                    description: The stage in words, and what ends it.
                    type: string
                  promotionToken:
                    description: The value of the annotation sriovnetwork.openshift.io/promoted
                      that lets a stopped or waiting pool go on.
                    type: string
                  revision:
                    description: A hash of all that the pool's nodes are rendered
                      from.
                    type: string
                  soakUntil:
                    description: When the soak ends.
                    format: date-time
                    type: string
                  stage:
                    description: Canary, Soak, AwaitingPromotion, Rolling, Stopped
                      or Finished.
                    type: string
                  stoppedChanges:
                    description: 'While the stage is Stopped: the changes that it
                      stopped at. It stays so while any of them is asked for.'
                    items:
                      description: StoppedChange is a change at which a rollout has
                        stopped.
                      properties:
                        marks:
                          description: A hash of the new configuration of each PF
                            that it changes, and of the host's if that changes.
                          items:
                            type: string
                          type: array
                        nodes:
                          description: The nodes whose turn it was, except any that
                            have since been deleted.
                          items:
                            type: string
                          type: array
                      type: object
                    type: array
                  superseded:
                    description: True if the stage is that of an earlier change. Once
                      its nodes have proved healthy, the stages begin again.
                    type: boolean
                type: object
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
