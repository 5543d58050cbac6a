# Generated from the chart by make generate. Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  name: sriov-network-operator
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: ovsnetworks.sriovnetwork.openshift.io
spec:
  group: sriovnetwork.openshift.io
  names:
    categories:
    - sriov
    kind: OVSNetwork
    listKind: OVSNetworkList
    plural: ovsnetworks
    shortNames:
    - ovsnet
    singular: ovsnetwork
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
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
        description: OVSNetwork is a network that pods join through an Open vSwitch
          bridge.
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
            description: The network.
            properties:
              bridge:
                description: The bridge to join; empty lets the plugin find it from
                  the VF.
                maxLength: 253
                type: string
              capabilities:
                description: 'CNI capabilities, as a JSON object such as {"mac": true,
                  "ips": true}.'
                maxLength: 131072
                type: string
              interfaceType:
                description: Open vSwitch interface type of the port.
                maxLength: 253
                type: string
              ipam:
                description: IP address management, as a JSON object.
                maxLength: 131072
                type: string
              metaPlugins:
                description: CNI plugins to chain after the main one, as comma-separated
                  JSON objects.
                maxLength: 131072
                type: string
              mtu:
                description: MTU of the port.
                maximum: 65535
                minimum: 0
                type: integer
              networkNamespace:
                description: |-
                  Namespace of the NetworkAttachmentDefinition; the default is the network's own. Only networks
                  in the operator's namespace may set it.
                maxLength: 63
                type: string
                x-kubernetes-validations:
                - message: 'must be the name of a namespace: lower-case letters, digits
                    and -'
                  rule: self == "" || self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
              resourceName:
                description: The resourceName of the policy whose VFs this network
                  uses.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: must be 1 to 63 letters, digits, - and _, begin and end
                    with a letter or digit, and have no prefix
                  rule: self.matches('^[a-zA-Z0-9]([-_a-zA-Z0-9]{0,61}[a-zA-Z0-9])?$')
              trunk:
                description: VLANs that the port trunks.
                items:
                  description: TrunkConfig is one VLAN, or a range of them.
                  properties:
                    id:
                      description: A single VLAN id.
                      maximum: 4095
                      minimum: 0
                      type: integer
                    maxID:
                      description: Last VLAN id of a range.
                      maximum: 4095
                      minimum: 0
                      type: integer
                    minID:
                      description: First VLAN id of a range.
                      maximum: 4095
                      minimum: 0
                      type: integer
                  type: object
                maxItems: 4096
                type: array
              vlan:
                description: VLAN id of the port.
                maximum: 4095
                minimum: 0
                type: integer
            required:
            - resourceName
            type: object
          status:
            default:
              observedGeneration: -1
            description: The state of its NetworkAttachmentDefinition.
            properties:
              conditions:
                description: 'Ready: the definition matches the spec, and its resource
                  is on offer. Reconciling or Stalled is there while not.'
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
              observedGeneration:
                description: The generation this status describes.
                format: int64
                type: integer
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: sriovibnetworks.sriovnetwork.openshift.io
spec:
  group: sriovnetwork.openshift.io
  names:
    categories:
    - sriov
    kind: SriovIBNetwork
    listKind: SriovIBNetworkList
    plural: sriovibnetworks
    shortNames:
    - sriovibnet
    singular: sriovibnetwork
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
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
        description: SriovIBNetwork is an InfiniBand network that pods join with a
          VF.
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
            description: The network.
            properties:
              capabilities:
                description: 'CNI capabilities, as a JSON object such as {"mac": true,
                  "ips": true}.'
                maxLength: 131072
                type: string
              ipam:
                description: IP address management, as a JSON object.
                maxLength: 131072
                type: string
              linkState:
                description: Link state of the VF; auto follows the PF.
                enum:
                - auto
                - enable
                - disable
                type: string
              metaPlugins:
                description: CNI plugins to chain after the main one, as comma-separated
                  JSON objects.
                maxLength: 131072
                type: string
              networkNamespace:
                description: |-
                  Namespace of the NetworkAttachmentDefinition; the default is the network's own. Only networks
                  in the operator's namespace may set it.
                maxLength: 63
                type: string
                x-kubernetes-validations:
                - message: 'must be the name of a namespace: lower-case letters, digits
                    and -'
                  rule: self == "" || self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
              resourceName:
                description: The resourceName of the policy whose VFs this network
                  uses.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: must be 1 to 63 letters, digits, - and _, begin and end
                    with a letter or digit, and have no prefix
                  rule: self.matches('^[a-zA-Z0-9]([-_a-zA-Z0-9]{0,61}[a-zA-Z0-9])?$')
            required:
            - resourceName
            type: object
          status:
            default:
              observedGeneration: -1
            description: The state of its NetworkAttachmentDefinition.
            properties:
              conditions:
                description: 'Ready: the definition matches the spec, and its resource
                  is on offer. Reconciling or Stalled is there while not.'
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
              observedGeneration:
                description: The generation this status describes.
                format: int64
                type: integer
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: sriovnetworknodepolicies.sriovnetwork.openshift.io
spec:
  group: sriovnetwork.openshift.io
  names:
    categories:
    - sriov
    kind: SriovNetworkNodePolicy
    listKind: SriovNetworkNodePolicyList
    plural: sriovnetworknodepolicies
    shortNames:
    - sriovpolicy
    singular: sriovnetworknodepolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.resourceName
      name: Resource
      type: string
    - jsonPath: .spec.numVfs
      name: VFs
      type: integer
    - jsonPath: .status.matchedNodes
      name: Nodes
      type: integer
    - jsonPath: .status.readyNodes
      name: Applied
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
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
          SriovNetworkNodePolicy asks for virtual functions (VFs) on the network ports (PFs) that it selects,
          and offers them to pods under one resource name.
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
            description: Which ports to configure, and how.
            properties:
              bridge:
                description: A software bridge on each PF. It needs the feature gate
                  manageSoftwareBridges.
                properties:
                  ovs:
                    description: An Open vSwitch bridge.
                    properties:
                      bridge:
                        description: Columns of the OVSDB Bridge table.
                        properties:
                          datapathType:
                            description: The datapath_type column.
                            maxLength: 253
                            type: string
                          externalIDs:
                            additionalProperties:
                              type: string
                            description: The external_ids column.
                            maxProperties: 256
                            type: object
                          failMode:
                            description: The fail_mode column.
                            enum:
                            - secure
                            - standalone
                            type: string
                          otherConfig:
                            additionalProperties:
                              type: string
                            description: The other_config column.
                            maxProperties: 256
                            type: object
                        type: object
                        x-kubernetes-validations:
                        - fieldPath: .externalIDs
                          message: a key may have at most 253 characters, and a value
                            4096
                          rule: '!has(self.externalIDs) || self.externalIDs.all(key,
                            size(key) <= 253 && size(self.externalIDs[key]) <= 4096)'
                        - fieldPath: .otherConfig
                          message: a key may have at most 253 characters, and a value
                            4096
                          rule: '!has(self.otherConfig) || self.otherConfig.all(key,
                            size(key) <= 253 && size(self.otherConfig[key]) <= 4096)'
                      uplink:
                        description: The PF's port on the bridge.
                        properties:
                          interface:
                            description: Columns of the OVSDB Interface table.
                            properties:
                              externalIDs:
                                additionalProperties:
                                  type: string
                                description: The external_ids column.
                                maxProperties: 256
                                type: object
                              mtuRequest:
                                description: The mtu_request column.
                                type: integer
                              options:
                                additionalProperties:
                                  type: string
                                description: The options column.
                                maxProperties: 256
                                type: object
                              otherConfig:
                                additionalProperties:
                                  type: string
                                description: The other_config column.
                                maxProperties: 256
                                type: object
                              type:
                                description: The type column.
                                maxLength: 253
                                type: string
                            type: object
                            x-kubernetes-validations:
                            - fieldPath: .options
                              message: a key may have at most 253 characters, and
                                a value 4096
                              rule: '!has(self.options) || self.options.all(key, size(key)
                                <= 253 && size(self.options[key]) <= 4096)'
                            - fieldPath: .externalIDs
                              message: a key may have at most 253 characters, and
                                a value 4096
                              rule: '!has(self.externalIDs) || self.externalIDs.all(key,
                                size(key) <= 253 && size(self.externalIDs[key]) <=
                                4096)'
                            - fieldPath: .otherConfig
                              message: a key may have at most 253 characters, and
                                a value 4096
                              rule: '!has(self.otherConfig) || self.otherConfig.all(key,
                                size(key) <= 253 && size(self.otherConfig[key]) <=
                                4096)'
                        type: object
                    type: object
                type: object
              deviceType:
                default: netdevice
                description: 'Driver of the VFs: netdevice for the kernel''s own,
                  vfio-pci for DPDK and virtual machines.'
                enum:
                - netdevice
                - vfio-pci
                type: string
              eSwitchMode:
                description: Mode of the card's embedded switch; empty means legacy.
                enum:
                - legacy
                - switchdev
                type: string
              excludeTopology:
                description: Do not tell the kubelet which NUMA node the VFs belong
                  to.
                type: boolean
              externallyManaged:
                description: Something else creates the VFs and owns the PF. Only
                  the VFs' driver, MTU and MAC are set.
                type: boolean
              ignoreCarrier:
                description: The VFs need no link, as when they only talk to each
                  other. They stay on offer while the PF has no carrier.
                type: boolean
              isRdma:
                description: Give pods the RDMA devices of their VFs.
                type: boolean
              linkType:
                description: Protocol of the port; empty for whichever it has. Another
                  one takes a change of a Mellanox card's firmware, and a reboot.
                enum:
                - eth
                - ETH
                - ib
                - IB
                type: string
              mtu:
                description: MTU of the VFs. The PF's MTU is raised to it if lower.
                maximum: 65535
                minimum: 1
                type: integer
              needVhostNet:
                description: Give pods /dev/vhost-net and /dev/net/tun.
                type: boolean
              nicSelector:
                description: The PFs to configure. A PF must match every field that
                  is set.
                properties:
                  deviceID:
                    description: PCI device id of the PF, such as "158b".
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: must be a PCI id of four hexadecimal digits, such as
                        158b
                      rule: self == "" || self.matches('^ *(0[xX])?[0-9a-fA-F]{4}
                        *$')
                  netFilter:
                    description: A cloud network, as "openstack/NetworkID:<id>" or
                      "aws/NetworkID:<id>". It selects a virtual machine's devices
                      on that.
                    maxLength: 253
                    type: string
                  pfNames:
                    description: Names or alternative names of PFs. "ens1f0#2-5" claims
                      only VFs 2 to 5.
                    items:
                      maxLength: 160
                      type: string
                      x-kubernetes-validations:
                      - message: must be the name of one interface, alone or with
                          a range of VFs, such as ens1f0 or ens1f0#0-3
                        rule: self.matches('^ *[^# ]+(#[0-9]{1,5}-[0-9]{1,5})? *$')
                      - message: the range ends before it starts; put the lower VF
                          first
                        rule: '!self.matches(''#[0-9]{1,5}-[0-9]{1,5} *$'') || int(self.substring(self.lastIndexOf(''#'')
                          + 1, self.lastIndexOf(''-''))) <= int(self.substring(self.lastIndexOf(''-'')
                          + 1).trim())'
                    maxItems: 256
                    type: array
                  rootDevices:
                    description: PCI addresses of PFs, such as "0000:3b:00.0".
                    items:
                      maxLength: 64
                      type: string
                      x-kubernetes-validations:
                      - message: must be a PCI address such as 0000:3b:00.0
                        rule: self.matches('^ *([0-9a-fA-F]{4,8}:)?[0-9a-fA-F]{2}:[0-9a-fA-F]{2}[.][0-7]
                          *$')
                    maxItems: 256
                    type: array
                  vendor:
                    description: PCI vendor id, such as "8086" or "15b3".
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: must be a PCI id of four hexadecimal digits, such as
                        8086
                      rule: self == "" || self.matches('^ *(0[xX])?[0-9a-fA-F]{4}
                        *$')
                type: object
                x-kubernetes-validations:
                - message: selects nothing; set vendor, deviceID, rootDevices or pfNames
                  rule: self.?vendor.orValue("") != "" || self.?deviceID.orValue("")
                    != "" || has(self.rootDevices) && size(self.rootDevices) > 0 ||
                    has(self.pfNames) && size(self.pfNames) > 0 || self.?netFilter.orValue("")
                    != ""
                - fieldPath: .netFilter
                  message: must be the only field of nicSelector; remove the others
                  rule: self.?netFilter.orValue("") == "" || !(self.?vendor.orValue("")
                    != "" || self.?deviceID.orValue("") != "" || has(self.rootDevices)
                    && size(self.rootDevices) > 0 || has(self.pfNames) && size(self.pfNames)
                    > 0)
              nodeSelector:
                additionalProperties:
                  type: string
                description: Labels that a node must all have. {} selects every managed
                  node.
                maxProperties: 64
                type: object
                x-kubernetes-validations:
                - message: 'must be labels: a key has at most 317 characters, and
                    a value 63'
                  rule: self.all(key, size(key) <= 317 && size(self[key]) <= 63)
              numVfs:
                description: VFs on each PF. Changing the count destroys every VF
                  of that PF, so their pods are drained first.
                maximum: 4096
                minimum: 0
                type: integer
              priority:
                description: |-
                  Decides between policies that claim the same VFs: the lower number wins, then the later name.
                  Omitted, it is 0, or 99 when the SriovOperatorConfig sets enableOperatorWebhook.
                maximum: 99
                minimum: 0
                type: integer
              resourceName:
                description: 'The name pods ask for, without the prefix: "fast" becomes
                  "openshift.io/fast".'
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: must be 1 to 63 letters, digits, - and _, begin and end
                    with a letter or digit, and have no prefix
                  rule: self.matches('^[a-zA-Z0-9]([-_a-zA-Z0-9]{0,61}[a-zA-Z0-9])?$')
              vdpaType:
                description: Kind of vDPA device to create on each VF.
                enum:
                - virtio
                - vhost
                type: string
            required:
            - nicSelector
            - nodeSelector
            - numVfs
            - resourceName
            type: object
            x-kubernetes-validations:
            - fieldPath: .isRdma
              message: a VF on vfio-pci has no RDMA device; use deviceType netdevice,
                or remove isRdma
              rule: self.?deviceType.orValue("") != 'vfio-pci' || !self.?isRdma.orValue(false)
            - fieldPath: .eSwitchMode
              message: switchdev needs Ethernet; use linkType eth, or remove eSwitchMode
              rule: '!(self.?eSwitchMode.orValue("") == ''switchdev'' && self.?linkType.orValue("")
                in [''ib'', ''IB''])'
            - fieldPath: .vdpaType
              message: needs deviceType netdevice and eSwitchMode switchdev
              rule: '!has(self.vdpaType) || self.?deviceType.orValue(''netdevice'')
                == ''netdevice'' && self.?eSwitchMode.orValue("") == ''switchdev'''
            - fieldPath: .bridge
              message: needs eSwitchMode switchdev
              rule: '!self.?bridge.?ovs.hasValue() || self.?eSwitchMode.orValue("")
                == ''switchdev'''
            - fieldPath: .bridge
              message: cannot be on a PF that something else owns; remove bridge or
                externallyManaged
              rule: '!self.?bridge.?ovs.hasValue() || !self.?externallyManaged.orValue(false)'
            - fieldPath: .nicSelector.netFilter
              message: selects cloud devices, which have no eSwitchMode, bridge or
                linkType IB; remove those
              rule: self.nicSelector.?netFilter.orValue("") == "" || !(has(self.eSwitchMode)
                || self.?bridge.?ovs.hasValue() || self.?linkType.orValue("") in ['ib',
                'IB'])
            - fieldPath: .nicSelector.pfNames
              message: a range must end below numVfs, as VFs count from 0; shorten
                it or raise numVfs
              rule: '!has(self.nicSelector.pfNames) || self.nicSelector.pfNames.all(n,
                !n.matches(''#[0-9]{1,5}-[0-9]{1,5} *$'') || int(n.substring(n.lastIndexOf(''-'')
                + 1).trim()) < self.numVfs)'
          status:
            default:
              observedGeneration: -1
            description: How far the policy has got.
            properties:
              conditions:
                description: 'Accepted: the policy passed its checks. Ready: every
                  matched node has it. Reconciling or Stalled is there while not.'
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
              matchedNodes:
                description: Nodes with at least one PF that the policy selects.
                type: integer
              observedGeneration:
                description: The generation this status describes.
                format: int64
                type: integer
              priority:
                description: The priority in force, with its default filled in.
                type: integer
              readyNodes:
                description: Matched nodes on which the policy is applied and read
                  back.
                type: integer
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: sriovnetworknodestates.sriovnetwork.openshift.io
spec:
  group: sriovnetwork.openshift.io
  names:
    categories:
    - sriov
    kind: SriovNetworkNodeState
    listKind: SriovNetworkNodeStateList
    plural: sriovnetworknodestates
    shortNames:
    - sriovstate
    singular: sriovnetworknodestate
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.syncStatus
      name: Sync Status
      type: string
    - jsonPath: .metadata.annotations.sriovnetwork\.openshift\.io/desired-state
      name: Desired Sync State
      type: string
    - jsonPath: .metadata.annotations.sriovnetwork\.openshift\.io/current-state
      name: Current Sync State
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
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
          SriovNetworkNodeState is what one node should have and what it has. It is named after the node.
          The operator writes the spec from policies, and the node's agent writes the status.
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
            description: 'What the node should have. Edits are overwritten: change
              the policies instead.'
            properties:
              bridges:
                description: The bridges in interfaces once more, as sriov-network-operator
                  lists them. The agent does not read this.
                properties:
                  ovs:
                    description: Open vSwitch bridges.
                    items:
                      description: OVSBridge is one Open vSwitch bridge of a node.
                      properties:
                        bridge:
                          description: Columns of the OVSDB Bridge table.
                          properties:
                            datapathType:
                              description: The datapath_type column.
                              maxLength: 253
                              type: string
                            externalIDs:
                              additionalProperties:
                                type: string
                              description: The external_ids column.
                              maxProperties: 256
                              type: object
                            failMode:
                              description: The fail_mode column.
                              enum:
                              - secure
                              - standalone
                              type: string
                            otherConfig:
                              additionalProperties:
                                type: string
                              description: The other_config column.
                              maxProperties: 256
                              type: object
                          type: object
                        name:
                          description: Name of the bridge.
                          type: string
                        uplinks:
                          description: The PF on the bridge; one item.
                          items:
                            description: OVSUplink is a PF on a bridge.
                            properties:
                              interface:
                                description: Columns of the OVSDB Interface table.
                                properties:
                                  externalIDs:
                                    additionalProperties:
                                      type: string
                                    description: The external_ids column.
                                    maxProperties: 256
                                    type: object
                                  mtuRequest:
                                    description: The mtu_request column.
                                    type: integer
                                  options:
                                    additionalProperties:
                                      type: string
                                    description: The options column.
                                    maxProperties: 256
                                    type: object
                                  otherConfig:
                                    additionalProperties:
                                      type: string
                                    description: The other_config column.
                                    maxProperties: 256
                                    type: object
                                  type:
                                    description: The type column.
                                    maxLength: 253
                                    type: string
                                type: object
                              name:
                                description: Name of the PF.
                                type: string
                              pciAddress:
                                description: PCI address of the PF.
                                type: string
                            required:
                            - pciAddress
                            type: object
                          type: array
                      required:
                      - name
                      type: object
                    type: array
                type: object
              held:
                description: PFs that stay as they are, because a policy that concerns
                  them was refused. This overrides interfaces.
                items:
                  description: HeldInterface is a PF that a refused policy keeps from
                    changing.
                  properties:
                    message:
                      description: What is wrong.
                      type: string
                    pciAddress:
                      description: PCI address of the PF.
                      type: string
                    policyName:
                      description: The refused policy.
                      type: string
                    reason:
                      description: The reason on that policy's Ready condition.
                      type: string
                  required:
                  - pciAddress
                  type: object
                type: array
              interfaces:
                description: PFs that policies configure.
                items:
                  description: Interface is the configuration of one PF.
                  properties:
                    bridge:
                      description: The Open vSwitch bridge that has the PF as its
                        uplink.
                      properties:
                        bridge:
                          description: Columns of the OVSDB Bridge table.
                          properties:
                            datapathType:
                              description: The datapath_type column.
                              maxLength: 253
                              type: string
                            externalIDs:
                              additionalProperties:
                                type: string
                              description: The external_ids column.
                              maxProperties: 256
                              type: object
                            failMode:
                              description: The fail_mode column.
                              enum:
                              - secure
                              - standalone
                              type: string
                            otherConfig:
                              additionalProperties:
                                type: string
                              description: The other_config column.
                              maxProperties: 256
                              type: object
                          type: object
                        name:
                          description: Name of the bridge.
                          type: string
                        uplinks:
                          description: The PF on the bridge; one item.
                          items:
                            description: OVSUplink is a PF on a bridge.
                            properties:
                              interface:
                                description: Columns of the OVSDB Interface table.
                                properties:
                                  externalIDs:
                                    additionalProperties:
                                      type: string
                                    description: The external_ids column.
                                    maxProperties: 256
                                    type: object
                                  mtuRequest:
                                    description: The mtu_request column.
                                    type: integer
                                  options:
                                    additionalProperties:
                                      type: string
                                    description: The options column.
                                    maxProperties: 256
                                    type: object
                                  otherConfig:
                                    additionalProperties:
                                      type: string
                                    description: The other_config column.
                                    maxProperties: 256
                                    type: object
                                  type:
                                    description: The type column.
                                    maxLength: 253
                                    type: string
                                type: object
                              name:
                                description: Name of the PF.
                                type: string
                              pciAddress:
                                description: PCI address of the PF.
                                type: string
                            required:
                            - pciAddress
                            type: object
                          type: array
                      required:
                      - name
                      type: object
                    eSwitchMode:
                      description: Mode of the embedded switch; empty means legacy.
                      type: string
                    externallyManaged:
                      description: Something else creates the VFs and owns the PF.
                      type: boolean
                    linkType:
                      description: Protocol of the port.
                      type: string
                    mtu:
                      description: Lowest acceptable MTU of the PF.
                      type: integer
                    name:
                      description: Name of the PF, or the name that it had if a policy
                        still selects it by that.
                      type: string
                    numVfs:
                      description: Number of VFs.
                      type: integer
                    pciAddress:
                      description: PCI address of the PF.
                      type: string
                    sizedBy:
                      description: Policies that have no VFs here, but on which the
                        PF's numVfs or mtu depends.
                      items:
                        type: string
                      type: array
                    vfGroups:
                      description: Ranges of VFs, one for each policy.
                      items:
                        description: VfGroup is a range of VFs that one policy configures.
                        properties:
                          deviceType:
                            description: netdevice or vfio-pci.
                            type: string
                          dra:
                            description: The VFs are offered through Dynamic Resource
                              Allocation, and not by a device plugin.
                            type: boolean
                          excludeTopology:
                            description: The kubelet gets no NUMA hint.
                            type: boolean
                          ignoreCarrier:
                            description: The VFs stay on offer while the PF has no
                              carrier.
                            type: boolean
                          isRdma:
                            description: Pods get the VFs' RDMA devices.
                            type: boolean
                          mtu:
                            description: MTU of the VFs.
                            type: integer
                          needVhostNet:
                            description: Pods get /dev/vhost-net and /dev/net/tun.
                            type: boolean
                          policyName:
                            description: The policy this group comes from.
                            type: string
                          resourceName:
                            description: The name pods ask for, without the prefix.
                            type: string
                          vdpaType:
                            description: Kind of vDPA device on each VF.
                            type: string
                          vfRange:
                            description: First and last VF, as "a-b".
                            type: string
                        type: object
                      type: array
                  required:
                  - pciAddress
                  type: object
                type: array
              nameBindings:
                description: The names by which policies select PFs, where interfaces
                  does not show that. Only the operator reads it.
                items:
                  description: NameBinding says which PF a name in a policy's pfNames
                    means, even after that PF is renamed.
                  properties:
                    name:
                      description: The name in its pfNames, without a range.
                      type: string
                    pciAddress:
                      description: PCI address of the PF.
                      type: string
                    policyName:
                      description: The policy.
                      type: string
                  required:
                  - name
                  - pciAddress
                  - policyName
                  type: object
                type: array
              orphaned:
                description: PCI addresses of the PFs that no policy configures, and
                  whose VFs this node state did not make. They keep them.
                items:
                  type: string
                type: array
              system:
                description: Host-wide settings.
                properties:
                  ovsHardwareOffload:
                    description: Open vSwitch offloads flows to the cards. False asks
                      for nothing.
                    type: boolean
                  rdmaMode:
                    description: Whether RDMA devices are shared by all network namespaces
                      or exclusive to one.
                    enum:
                    - shared
                    - exclusive
                    type: string
                type: object
              unclaimed:
                description: PCI addresses of the PFs that no policy configures. Those
                  that were configured before are reset.
                items:
                  type: string
                type: array
            type: object
          status:
            description: What the agent read from the node.
            properties:
              bridges:
                description: The PFs' own bridges that exist.
                properties:
                  ovs:
                    description: Open vSwitch bridges.
                    items:
                      description: OVSBridge is one Open vSwitch bridge of a node.
                      properties:
                        bridge:
                          description: Columns of the OVSDB Bridge table.
                          properties:
                            datapathType:
                              description: The datapath_type column.
                              maxLength: 253
                              type: string
                            externalIDs:
                              additionalProperties:
                                type: string
                              description: The external_ids column.
                              maxProperties: 256
                              type: object
                            failMode:
                              description: The fail_mode column.
                              enum:
                              - secure
                              - standalone
                              type: string
                            otherConfig:
                              additionalProperties:
                                type: string
                              description: The other_config column.
                              maxProperties: 256
                              type: object
                          type: object
                        name:
                          description: Name of the bridge.
                          type: string
                        uplinks:
                          description: The PF on the bridge; one item.
                          items:
                            description: OVSUplink is a PF on a bridge.
                            properties:
                              interface:
                                description: Columns of the OVSDB Interface table.
                                properties:
                                  externalIDs:
                                    additionalProperties:
                                      type: string
                                    description: The external_ids column.
                                    maxProperties: 256
                                    type: object
                                  mtuRequest:
                                    description: The mtu_request column.
                                    type: integer
                                  options:
                                    additionalProperties:
                                      type: string
                                    description: The options column.
                                    maxProperties: 256
                                    type: object
                                  otherConfig:
                                    additionalProperties:
                                      type: string
                                    description: The other_config column.
                                    maxProperties: 256
                                    type: object
                                  type:
                                    description: The type column.
                                    maxLength: 253
                                    type: string
                                type: object
                              name:
                                description: Name of the PF.
                                type: string
                              pciAddress:
                                description: PCI address of the PF.
                                type: string
                            required:
                            - pciAddress
                            type: object
                          type: array
                      required:
                      - name
                      type: object
                    type: array
                type: object
              capabilities:
                description: What the agent can do beyond the first release's protocol.
                items:
                  description: Capability is a part of the protocol that an agent
                    says it knows.
                  type: string
                type: array
              conditions:
                description: 'Ready: the spec is applied and read back, and the node
                  is back in service. Healthy is there, and false, while there are
                  faults.'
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
              confirmedWithdrawal:
                description: The id of the operator's withdrawal that the agent has
                  carried out.
                type: string
              faults:
                description: The configured PFs that cannot carry traffic.
                items:
                  description: PFFault is a configured PF that cannot carry traffic.
                  properties:
                    name:
                      description: Its name.
                      type: string
                    pciAddress:
                      description: PCI address of the PF.
                      type: string
                    policies:
                      description: The policies whose VFs suffer.
                      items:
                        type: string
                      type: array
                    reason:
                      description: CarrierLost, NoCarrier (it has never had any) or
                        Missing.
                      type: string
                  required:
                  - pciAddress
                  - reason
                  type: object
                type: array
              host:
                description: What else a plan depends on.
                properties:
                  agentVersion:
                    description: The release of the agent that wrote this.
                    type: string
                  bootTool:
                    description: The program that edits kernel arguments; empty if
                      the host has none.
                    type: string
                  bootUnits:
                    description: 'The units that restore VFs at boot: Current, Outdated,
                      or empty if there are none.'
                    type: string
                  bootUnitsError:
                    description: Why the units could not be installed or removed.
                    type: string
                  cloudError:
                    description: Why the cloud's metadata could not be read. Devices
                      that were known before stay listed.
                    type: string
                  exporterError:
                    description: Why the VFs' counters are not served, though the
                      gate metricsExporter asks for that.
                    type: string
                  intelIOMMU:
                    description: The platform's IOMMU is Intel's, which takes an extra
                      kernel argument.
                    type: boolean
                  kernelArgs:
                    description: The arguments of the running kernel that concern
                      the IOMMU and RDMA.
                    items:
                      type: string
                    type: array
                  kubeletError:
                    description: Why the kubelet did not say which pods hold VFs.
                      No VF is changed meanwhile.
                    type: string
                  ovsOffload:
                    description: 'Hardware offload in the host''s own Open vSwitch:
                      on, off, or empty if it has none or that does not answer.'
                    type: string
                  readError:
                    description: Why the host's settings could not be read. No reboot
                      is planned meanwhile.
                    type: string
                  resourcePrefix:
                    description: The prefix of the resource names that the agent advertises.
                    type: string
                  revertedKernelArgs:
                    description: Those of them that a rollback has taken out of the
                      boot configuration.
                    items:
                      type: string
                    type: array
                  systemd:
                    description: The host was booted with systemd.
                    type: boolean
                  unloadedModules:
                    description: Those of vfio-pci, vhost_net, virtio_vdpa and vhost_vdpa
                      that are not loaded.
                    items:
                      type: string
                    type: array
                  upstreamBootUnits:
                    description: sriov-network-operator's units would apply its last
                      spec at the next boot.
                    type: boolean
                  watchError:
                    description: Why the agent hears of no link changes. Meanwhile
                      it finds drift only when it reads the host, once a minute.
                    type: string
                type: object
              interfaces:
                description: The supported PFs found on the node.
                items:
                  description: InterfaceStatus is a PF as found on the node.
                  properties:
                    Vfs:
                      description: The VFs.
                      items:
                        description: VirtualFunction is a VF as found on the node.
                        properties:
                          Vlan:
                            description: VLAN. Never filled.
                            type: integer
                          adminMac:
                            description: MAC address that the PF assigns it; empty
                              if unknown.
                            type: string
                          assigned:
                            description: The pod that the kubelet gave it to, as "namespace/name".
                            type: string
                          assignedResource:
                            description: The resource under which that pod got it.
                            type: string
                          busy:
                            description: |-
                              Namespace if it is in another network namespace, VFIO if a process has it or its vDPA device open, Host if it has the
                              host's default route or one of the host's devices is stacked on it.
                            type: string
                          deviceID:
                            description: PCI device id.
                            type: string
                          driver:
                            description: Kernel driver.
                            type: string
                          guid:
                            description: Node GUID of its RDMA device; empty if the
                              host sees none.
                            type: string
                          mac:
                            description: MAC address of its network interface.
                            type: string
                          mtu:
                            description: MTU of its network interface.
                            type: integer
                          name:
                            description: Name of its network interface; empty on vfio-pci
                              and inside a pod.
                            type: string
                          pciAddress:
                            description: PCI address of the VF.
                            type: string
                          representorName:
                            description: Name of its representor, in switchdev mode.
                            type: string
                          sharedWith:
                            description: Further pods that have it, through the same
                              ResourceClaim.
                            items:
                              type: string
                            type: array
                          vdpaType:
                            description: 'Kind of its vDPA device: virtio, vhost,
                              unbound, or empty if it has none.'
                            type: string
                          vendor:
                            description: PCI vendor id.
                            type: string
                          vfID:
                            description: Index of the VF on its PF.
                            type: integer
                        required:
                        - pciAddress
                        - vfID
                        type: object
                      type: array
                    altNames:
                      description: Alternative names of its network interface.
                      items:
                        type: string
                      type: array
                    bridge:
                      description: What Open vSwitch has of the PF; absent unless
                        a bridge is wanted or on record.
                      properties:
                        found:
                          description: The bridge that has the name of the PF's own,
                            if there is one. It has an uplink if the PF is on it.
                          properties:
                            bridge:
                              description: Columns of the OVSDB Bridge table.
                              properties:
                                datapathType:
                                  description: The datapath_type column.
                                  maxLength: 253
                                  type: string
                                externalIDs:
                                  additionalProperties:
                                    type: string
                                  description: The external_ids column.
                                  maxProperties: 256
                                  type: object
                                failMode:
                                  description: The fail_mode column.
                                  enum:
                                  - secure
                                  - standalone
                                  type: string
                                otherConfig:
                                  additionalProperties:
                                    type: string
                                  description: The other_config column.
                                  maxProperties: 256
                                  type: object
                              type: object
                            name:
                              description: Name of the bridge.
                              type: string
                            uplinks:
                              description: The PF on the bridge; one item.
                              items:
                                description: OVSUplink is a PF on a bridge.
                                properties:
                                  interface:
                                    description: Columns of the OVSDB Interface table.
                                    properties:
                                      externalIDs:
                                        additionalProperties:
                                          type: string
                                        description: The external_ids column.
                                        maxProperties: 256
                                        type: object
                                      mtuRequest:
                                        description: The mtu_request column.
                                        type: integer
                                      options:
                                        additionalProperties:
                                          type: string
                                        description: The options column.
                                        maxProperties: 256
                                        type: object
                                      otherConfig:
                                        additionalProperties:
                                          type: string
                                        description: The other_config column.
                                        maxProperties: 256
                                        type: object
                                      type:
                                        description: The type column.
                                        maxLength: 253
                                        type: string
                                    type: object
                                  name:
                                    description: Name of the PF.
                                    type: string
                                  pciAddress:
                                    description: PCI address of the PF.
                                    type: string
                                required:
                                - pciAddress
                                type: object
                              type: array
                          required:
                          - name
                          type: object
                        interfaceError:
                          description: What Open vSwitch says is wrong with the bridge's
                            own interface or with the PF's.
                          type: string
                        marked:
                          description: That bridge is marked as Sluice's.
                          type: boolean
                        otherBridge:
                          description: Another bridge, that the PF is on.
                          type: string
                        readError:
                          description: Why the database could not be read.
                          type: string
                        shared:
                          description: It has ports besides its own, the PF and the
                            PF's representors.
                          type: boolean
                        unmanaged:
                          description: The gate manageSoftwareBridges is off, so the
                            bridge is neither read nor changed.
                          type: boolean
                      type: object
                    carrier:
                      description: The link is up and has carrier.
                      type: boolean
                    defaultRoute:
                      description: The PF carries the node's default route, so its
                        MTU is never lowered.
                      type: boolean
                    deviceID:
                      description: PCI device id.
                      type: string
                    driver:
                      description: Kernel driver.
                      type: string
                    eSwitchMode:
                      description: Mode of the embedded switch; empty if the driver
                        does not say.
                      type: string
                    externallyManaged:
                      description: Something else creates the VFs.
                      type: boolean
                    firmware:
                      description: The card's configuration; absent unless it is Mellanox's.
                      properties:
                        initial:
                          description: The same before the agent first changed it;
                            absent if it has not.
                          properties:
                            linkTypes:
                              description: LINK_TYPE_P1, LINK_TYPE_P2 and so on. A
                                port whose type is fixed has none.
                              items:
                                type: string
                              type: array
                            numVfs:
                              description: NUM_OF_VFS, which is for each port.
                              type: integer
                            sriov:
                              description: SRIOV_EN.
                              type: boolean
                          type: object
                        nextBoot:
                          description: What the card will have after the next boot.
                          properties:
                            linkTypes:
                              description: LINK_TYPE_P1, LINK_TYPE_P2 and so on. A
                                port whose type is fixed has none.
                              items:
                                type: string
                              type: array
                            numVfs:
                              description: NUM_OF_VFS, which is for each port.
                              type: integer
                            sriov:
                              description: SRIOV_EN.
                              type: boolean
                          type: object
                        obstacle:
                          description: Why the agent cannot change the settings.
                          type: string
                        resets:
                          description: The card is reset before the reboot, so that
                            it loads new settings.
                          type: boolean
                        unread:
                          description: The agent has not read the settings yet, as
                            a SriovOperatorConfig that forbids it may be on its way.
                          type: boolean
                      type: object
                    guidSource:
                      description: What the host's GUID file says of an InfiniBand
                        port; absent if there is no such file.
                      properties:
                        end:
                          description: The last GUID of the range that start begins.
                          type: string
                        error:
                          description: Why the file gives the port no GUIDs.
                          type: string
                        guids:
                          description: The GUID of each VF, if the file lists them.
                          items:
                            type: string
                          type: array
                        start:
                          description: Otherwise, the GUID of VF 0.
                          type: string
                      type: object
                    hasUpper:
                      description: A bond, bridge, VLAN or other device of the host
                        is stacked on the PF.
                      type: boolean
                    iommu:
                      description: An IOMMU translates for the PF, as vfio-pci requires.
                      type: boolean
                    linkAdminState:
                      description: up or down.
                      type: string
                    linkSpeed:
                      description: Link speed, such as "25000 Mb/s"; empty if unknown.
                      type: string
                    linkType:
                      description: ETH or IB.
                      type: string
                    mac:
                      description: MAC address.
                      type: string
                    mtu:
                      description: MTU.
                      type: integer
                    name:
                      description: Name of its network interface.
                      type: string
                    netFilter:
                      description: The cloud network of a virtual machine's device,
                        which is its own only VF.
                      type: string
                    numVfs:
                      description: Number of VFs that exist.
                      type: integer
                    numaNode:
                      description: The NUMA node that the card is attached to; absent
                        if unknown.
                      type: integer
                    pciAddress:
                      description: PCI address of the PF.
                      type: string
                    readError:
                      description: Why the PF could not be read. The other fields
                        are then the last known, and the PF is left alone.
                      type: string
                    record:
                      description: The host's record of the PF; absent if it was never
                        configured.
                      properties:
                        applied:
                          description: The last configuration that was read back;
                            absent until the first succeeds.
                          properties:
                            bridge:
                              description: The Open vSwitch bridge that has the PF
                                as its uplink.
                              properties:
                                bridge:
                                  description: Columns of the OVSDB Bridge table.
                                  properties:
                                    datapathType:
                                      description: The datapath_type column.
                                      maxLength: 253
                                      type: string
                                    externalIDs:
                                      additionalProperties:
                                        type: string
                                      description: The external_ids column.
                                      maxProperties: 256
                                      type: object
                                    failMode:
                                      description: The fail_mode column.
                                      enum:
                                      - secure
                                      - standalone
                                      type: string
                                    otherConfig:
                                      additionalProperties:
                                        type: string
                                      description: The other_config column.
                                      maxProperties: 256
                                      type: object
                                  type: object
                                name:
                                  description: Name of the bridge.
                                  type: string
                                uplinks:
                                  description: The PF on the bridge; one item.
                                  items:
                                    description: OVSUplink is a PF on a bridge.
                                    properties:
                                      interface:
                                        description: Columns of the OVSDB Interface
                                          table.
                                        properties:
                                          externalIDs:
                                            additionalProperties:
                                              type: string
                                            description: The external_ids column.
                                            maxProperties: 256
                                            type: object
                                          mtuRequest:
                                            description: The mtu_request column.
                                            type: integer
                                          options:
                                            additionalProperties:
                                              type: string
                                            description: The options column.
                                            maxProperties: 256
                                            type: object
                                          otherConfig:
                                            additionalProperties:
                                              type: string
                                            description: The other_config column.
                                            maxProperties: 256
                                            type: object
                                          type:
                                            description: The type column.
                                            maxLength: 253
                                            type: string
                                        type: object
                                      name:
                                        description: Name of the PF.
                                        type: string
                                      pciAddress:
                                        description: PCI address of the PF.
                                        type: string
                                    required:
                                    - pciAddress
                                    type: object
                                  type: array
                              required:
                              - name
                              type: object
                            eSwitchMode:
                              description: Mode of the embedded switch; empty means
                                legacy.
                              type: string
                            externallyManaged:
                              description: Something else creates the VFs and owns
                                the PF.
                              type: boolean
                            linkType:
                              description: Protocol of the port.
                              type: string
                            mtu:
                              description: Lowest acceptable MTU of the PF.
                              type: integer
                            name:
                              description: Name of the PF, or the name that it had
                                if a policy still selects it by that.
                              type: string
                            numVfs:
                              description: Number of VFs.
                              type: integer
                            pciAddress:
                              description: PCI address of the PF.
                              type: string
                            sizedBy:
                              description: Policies that have no VFs here, but on
                                which the PF's numVfs or mtu depends.
                              items:
                                type: string
                              type: array
                            vfGroups:
                              description: Ranges of VFs, one for each policy.
                              items:
                                description: VfGroup is a range of VFs that one policy
                                  configures.
                                properties:
                                  deviceType:
                                    description: netdevice or vfio-pci.
                                    type: string
                                  dra:
                                    description: The VFs are offered through Dynamic
                                      Resource Allocation, and not by a device plugin.
                                    type: boolean
                                  excludeTopology:
                                    description: The kubelet gets no NUMA hint.
                                    type: boolean
                                  ignoreCarrier:
                                    description: The VFs stay on offer while the PF
                                      has no carrier.
                                    type: boolean
                                  isRdma:
                                    description: Pods get the VFs' RDMA devices.
                                    type: boolean
                                  mtu:
                                    description: MTU of the VFs.
                                    type: integer
                                  needVhostNet:
                                    description: Pods get /dev/vhost-net and /dev/net/tun.
                                    type: boolean
                                  policyName:
                                    description: The policy this group comes from.
                                    type: string
                                  resourceName:
                                    description: The name pods ask for, without the
                                      prefix.
                                    type: string
                                  vdpaType:
                                    description: Kind of vDPA device on each VF.
                                    type: string
                                  vfRange:
                                    description: First and last VF, as "a-b".
                                    type: string
                                type: object
                              type: array
                          required:
                          - pciAddress
                          type: object
                        guidsFromFile:
                          description: The VFs have their GUIDs from the host's GUID
                            file.
                          type: boolean
                        initialMtu:
                          description: The PF's MTU before the agent first raised
                            it. A reset restores it.
                          type: integer
                        initialSwitch:
                          description: The PF's switch before the agent first changed
                            its mode. A reset restores it.
                          properties:
                            eSwitchMode:
                              description: Mode of the embedded switch.
                              type: string
                            steeringMode:
                              description: The devlink parameter flow_steering_mode.
                              type: string
                            tcOffload:
                              description: 'The ethtool feature hw-tc-offload: on
                                or off.'
                              type: string
                          type: object
                        rules:
                          description: |-
                            The edition of the agent's rules under which the PF was last changed; absent for the first. What only a later
                            edition would change is reported, and done with the PF's next change.
                          type: integer
                      type: object
                    steeringMode:
                      description: The devlink parameter flow_steering_mode; empty
                        if the driver has none.
                      type: string
                    syncError:
                      description: Why the spec cannot be applied to this PF.
                      type: string
                    tcOffload:
                      description: 'The ethtool feature hw-tc-offload: on, off, or
                        empty if the driver cannot switch it.'
                      type: string
                    totalvfs:
                      description: Most VFs the PF can have.
                      type: integer
                    udevRules:
                      description: 'Whose udev rules keep NetworkManager off its VFs:
                        sluice, sriov-network-operator, or both.'
                      items:
                        type: string
                      type: array
                    vendor:
                      description: PCI vendor id.
                      type: string
                  required:
                  - pciAddress
                  type: object
                type: array
              lastChange:
                description: The last change that the agent carried out or failed
                  at.
                properties:
                  awaitsRetry:
                    description: The change failed, and will not be repeated until
                      the spec changes or a retry is asked for.
                    type: boolean
                  id:
                    description: Identifies the change.
                    type: string
                  message:
                    description: What was done, or the first cause of the failure.
                    type: string
                  result:
                    description: Succeeded, RolledBack, Failed (nothing to roll back)
                      or Stuck (the rollback failed too).
                    type: string
                  time:
                    description: When it ended.
                    format: date-time
                    type: string
                required:
                - id
                - result
                type: object
              lastSyncError:
                description: Why syncStatus is Failed.
                type: string
              observedGeneration:
                description: The generation the agent last planned for.
                format: int64
                type: integer
              pendingChange:
                description: The change that the agent is asking a drain for.
                properties:
                  applying:
                    description: The agent has taken up the grant and is changing
                      the host.
                    type: boolean
                  bootID:
                    description: The boot in which the agent took up the grant for
                      a reboot. In any later boot the change has had its reboot.
                    type: string
                  goal:
                    description: Identifies the part of that spec which needs the
                      drain. A drain that has begun covers no other.
                    type: string
                  holders:
                    description: The pods that hold those VFs, or may.
                    items:
                      description: PodRef addresses one pod, and never its replacement.
                      properties:
                        name:
                          description: Name of the pod.
                          type: string
                        namespace:
                          description: Namespace of the pod.
                          type: string
                        uid:
                          description: UID of the pod.
                          type: string
                      required:
                      - name
                      - namespace
                      - uid
                      type: object
                    type: array
                  id:
                    description: Identifies the change. A grant names it.
                    type: string
                  pfs:
                    description: The PFs whose VFs are disturbed.
                    items:
                      description: PendingPF is a PF whose VFs a change disturbs.
                      properties:
                        name:
                          description: Name of the PF.
                          type: string
                        pciAddress:
                          description: PCI address of the PF.
                          type: string
                        vfs:
                          description: Indexes of the VFs that are disturbed; empty
                            means all.
                          items:
                            type: integer
                          type: array
                      required:
                      - pciAddress
                      type: object
                    type: array
                  reboot:
                    description: The change needs a reboot, and so disturbs every
                      PF.
                    type: boolean
                  resources:
                    description: Full names of the resources that those VFs belong
                      to.
                    items:
                      type: string
                    type: array
                  revision:
                    description: Identifies the spec that the change leads to.
                    type: string
                  slotOnly:
                    description: The change disturbs no VF, but could hurt a workload
                      or the host. It takes a slot, with no cordon or eviction.
                    type: boolean
                  summary:
                    description: The change in a few words.
                    type: string
                  withdrawn:
                    description: The resources are withdrawn from the kubelet, and
                      holders was listed after that.
                    type: boolean
                required:
                - id
                type: object
              revision:
                description: Changes whenever the agent has configured, restored or
                  repaired VFs.
                type: string
              syncStatus:
                description: InProgress, Succeeded or Failed.
                type: string
              system:
                description: Host-wide settings in force.
                properties:
                  ovsHardwareOffload:
                    description: Open vSwitch offloads flows to the cards. False asks
                      for nothing.
                    type: boolean
                  rdmaMode:
                    description: Whether RDMA devices are shared by all network namespaces
                      or exclusive to one.
                    enum:
                    - shared
                    - exclusive
                    type: string
                type: object
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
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
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: sriovnetworks.sriovnetwork.openshift.io
spec:
  group: sriovnetwork.openshift.io
  names:
    categories:
    - sriov
    kind: SriovNetwork
    listKind: SriovNetworkList
    plural: sriovnetworks
    shortNames:
    - sriovnet
    singular: sriovnetwork
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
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
        description: SriovNetwork is an Ethernet network that pods join with a VF.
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
            description: The network.
            properties:
              capabilities:
                description: 'CNI capabilities, as a JSON object such as {"mac": true,
                  "ips": true}.'
                maxLength: 131072
                type: string
              ipam:
                description: IP address management, as a JSON object.
                maxLength: 131072
                type: string
              linkState:
                description: Link state of the VF; auto follows the PF.
                enum:
                - auto
                - enable
                - disable
                type: string
              logFile:
                description: File on the node that the CNI plugin logs to.
                maxLength: 4096
                type: string
              logLevel:
                default: info
                description: Log level of the CNI plugin.
                enum:
                - panic
                - error
                - warning
                - info
                - debug
                - ""
                type: string
              maxTxRate:
                description: Highest transmit rate in Mbps; 0 removes the limit.
                minimum: 0
                type: integer
              metaPlugins:
                description: CNI plugins to chain after the main one, as comma-separated
                  JSON objects.
                maxLength: 131072
                type: string
              minTxRate:
                description: Guaranteed transmit rate in Mbps; 0 removes the guarantee.
                minimum: 0
                type: integer
              networkNamespace:
                description: |-
                  Namespace of the NetworkAttachmentDefinition; the default is the network's own. Only networks
                  in the operator's namespace may set it.
                maxLength: 63
                type: string
                x-kubernetes-validations:
                - message: 'must be the name of a namespace: lower-case letters, digits
                    and -'
                  rule: self == "" || self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
              resourceName:
                description: The resourceName of the policy whose VFs this network
                  uses.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: must be 1 to 63 letters, digits, - and _, begin and end
                    with a letter or digit, and have no prefix
                  rule: self.matches('^[a-zA-Z0-9]([-_a-zA-Z0-9]{0,61}[a-zA-Z0-9])?$')
              spoofChk:
                description: Drop frames that the VF sends from another MAC address.
                enum:
                - "on"
                - "off"
                type: string
              trust:
                description: Let the VF change its MAC address and be promiscuous.
                enum:
                - "on"
                - "off"
                type: string
              vlan:
                description: VLAN id; 0 means untagged.
                maximum: 4094
                minimum: 0
                type: integer
              vlanProto:
                description: VLAN protocol.
                enum:
                - 802.1q
                - 802.1Q
                - 802.1ad
                - 802.1AD
                type: string
              vlanQoS:
                description: VLAN priority.
                maximum: 7
                minimum: 0
                type: integer
            required:
            - resourceName
            type: object
          status:
            default:
              observedGeneration: -1
            description: The state of its NetworkAttachmentDefinition.
            properties:
              conditions:
                description: 'Ready: the definition matches the spec, and its resource
                  is on offer. Reconciling or Stalled is there while not.'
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
              observedGeneration:
                description: The generation this status describes.
                format: int64
                type: integer
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: sriovnodedrains.sriovnetwork.openshift.io
spec:
  group: sriovnetwork.openshift.io
  names:
    categories:
    - sriov
    kind: SriovNodeDrain
    listKind: SriovNodeDrainList
    plural: sriovnodedrains
    shortNames:
    - sriovdrain
    singular: sriovnodedrain
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.nodeName
      name: Node
      type: string
    - jsonPath: .status.pool
      name: Pool
      type: string
    - jsonPath: .spec.request
      name: Request
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: |-
          SriovNodeDrain is the record of one drain of one node. Only the operator writes it. It has no status
          subresource, so that it is created together with its first journal entry.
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
            description: The request that this drain answers.
            properties:
              changeID:
                description: The id of the agent's pendingChange; empty if it published
                  none.
                type: string
              nodeName:
                description: The node.
                type: string
              nodeUID:
                description: UID of the Node.
                type: string
              request:
                description: Drain_Required or Reboot_Required.
                type: string
              userRequest:
                description: The SriovNodeMaintenance, as "name/uid"; empty if the
                  node itself asks.
                type: string
            required:
            - nodeName
            type: object
          status:
            description: What has happened so far.
            properties:
              announced:
                description: The entries up to this seq are known to have their Events.
                type: integer
              journal:
                description: Every decision, oldest first. Entries are only ever appended.
                items:
                  description: JournalEntry is one decision. It becomes one Event
                    and one log line.
                  properties:
                    cause:
                      description: What holds the drain up, or why it takes an unusual
                        turn.
                      type: string
                    causes:
                      description: 'In the first entry: the objects whose changes
                        the drain is for.'
                      items:
                        description: ChangeCause is an object whose creation, edit
                          or deletion a drain is for.
                        properties:
                          changeCause:
                            description: Its annotation kubernetes.io/change-cause.
                            type: string
                          generation:
                            description: Its generation; absent if it was deleted.
                            format: int64
                            type: integer
                          kind:
                            description: SriovNetworkNodePolicy, SriovNetworkPoolConfig
                              or SriovNodeMaintenance.
                            type: string
                          manager:
                            description: The field manager of the edit.
                            type: string
                          name:
                            description: Its name.
                            type: string
                        required:
                        - kind
                        - name
                        type: object
                      type: array
                    force:
                      description: From here on, pods are deleted past their PodDisruptionBudgets.
                      type: boolean
                    goal:
                      description: 'In an admission: the goal of the agent''s pendingChange.
                        Under stages the slot is for no other.'
                      type: string
                    heldBy:
                      description: The pods that held up an attempt which removed
                        others. There is no next attempt until something about one
                        of them changes.
                      items:
                        description: HeldBy is a pod that a drain could not get rid
                          of.
                        properties:
                          cause:
                            description: DisruptionBudget, MultipleBudgets, EvictionDenied,
                              PodReturns or Try.
                            type: string
                          uid:
                            description: UID of the pod.
                            type: string
                          version:
                            description: Identifies the specs of its PodDisruptionBudgets
                              if those refused, and otherwise the pod's own version.
                            type: string
                        type: object
                      type: array
                    message:
                      description: The same for people.
                      type: string
                    pdb:
                      description: The PodDisruptionBudget that the entry concerns,
                        as "namespace/name".
                      type: string
                    pod:
                      description: The pod that the entry concerns.
                      properties:
                        name:
                          description: Name of the pod.
                          type: string
                        namespace:
                          description: Namespace of the pod.
                          type: string
                        uid:
                          description: UID of the pod.
                          type: string
                      required:
                      - name
                      - namespace
                      - uid
                      type: object
                    pool:
                      description: The node's pool at the time.
                      type: string
                    reason:
                      description: What was decided, and the reason of the Event.
                        Readers must tolerate reasons they do not know.
                      type: string
                    retryAt:
                      description: When the drain may be admitted again.
                      format: date-time
                      type: string
                    seq:
                      description: Position in the journal, from 1.
                      type: integer
                    stuck:
                      description: The node stays fenced, and keeps its slot.
                      type: boolean
                    targets:
                      description: The pods that are about to be removed.
                      items:
                        description: Target is a pod that a drain removes.
                        properties:
                          graceSeconds:
                            description: Its grace period, if that is over a minute.
                            type: integer
                          name:
                            description: Name of the pod.
                            type: string
                          namespace:
                            description: Namespace of the pod.
                            type: string
                          owner:
                            description: Its controller, as "Kind/name".
                            type: string
                          uid:
                            description: UID of the pod.
                            type: string
                        required:
                        - name
                        - namespace
                        - uid
                        type: object
                      type: array
                    time:
                      description: When it was decided.
                      format: date-time
                      type: string
                  required:
                  - reason
                  - seq
                  - time
                  type: object
                type: array
              message:
                description: The message of the last entry.
                type: string
              phase:
                description: Queued, Blocked, Draining, Drained or Stuck; finally
                  Succeeded, Failed or Cancelled.
                type: string
              podsRemoved:
                description: How many pods the drain has removed.
                type: integer
              pool:
                description: The node's pool; empty if it is in none.
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: sriovnodemaintenances.sriovnetwork.openshift.io
spec:
  group: sriovnetwork.openshift.io
  names:
    categories:
    - sriov
    kind: SriovNodeMaintenance
    listKind: SriovNodeMaintenanceList
    plural: sriovnodemaintenances
    shortNames:
    - sriovmaint
    singular: sriovnodemaintenance
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.nodeName
      name: Node
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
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
          SriovNodeMaintenance takes a node out of service within its pool's limit, until it is deleted.
          It counts only in the operator's namespace.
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
            description: The node, and which of its pods must go.
            properties:
              keepSlot:
                description: False frees the node's slot once it is drained, for good.
                  The default is true.
                type: boolean
              nodeName:
                description: The node.
                maxLength: 253
                minLength: 1
                type: string
              pfNames:
                description: Names or PCI addresses of PFs. Only the pods that hold
                  their VFs go. With none, every ordinary pod does.
                items:
                  maxLength: 128
                  type: string
                maxItems: 64
                type: array
              reason:
                description: What it is for, for the journal.
                maxLength: 1024
                type: string
            required:
            - nodeName
            type: object
            x-kubernetes-validations:
            - message: nodeName and pfNames cannot change; create another maintenance,
                and then delete this one
              rule: self.nodeName == oldSelf.nodeName && has(self.pfNames) == has(oldSelf.pfNames)
                && (!has(self.pfNames) || self.pfNames == oldSelf.pfNames)
          status:
            default:
              observedGeneration: -1
            description: Whether the node is drained.
            properties:
              conditions:
                description: 'Ready: the node is drained. Reconciling or Stalled is
                  there while it is not.'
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
              drain:
                description: The SriovNodeDrain that has its journal.
                type: string
              observedGeneration:
                description: The generation this status describes.
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: sriovoperatorconfigs.sriovnetwork.openshift.io
spec:
  group: sriovnetwork.openshift.io
  names:
    categories:
    - sriov
    kind: SriovOperatorConfig
    listKind: SriovOperatorConfigList
    plural: sriovoperatorconfigs
    shortNames:
    - sriovconfig
    singular: sriovoperatorconfig
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.managedNodes
      name: Nodes
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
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
          SriovOperatorConfig holds cluster-wide settings. Only the one named "default" counts, and without
          it the defaults apply.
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
            description: The settings.
            properties:
              configDaemonEnvVars:
                additionalProperties:
                  type: string
                description: Variables for the agents' environment. A change rolls
                  their DaemonSet.
                maxProperties: 64
                type: object
                x-kubernetes-validations:
                - message: a name may have at most 253 characters, and a value 4096
                  rule: self.all(key, size(key) <= 253 && size(self[key]) <= 4096)
              configDaemonNodeSelector:
                additionalProperties:
                  type: string
                description: Labels of the nodes to manage. Empty selects Linux nodes
                  labelled node-role.kubernetes.io/worker="".
                maxProperties: 64
                type: object
                x-kubernetes-validations:
                - message: 'must be labels: a key has at most 317 characters, and
                    a value 63'
                  rule: self.all(key, size(key) <= 317 && size(self[key]) <= 63)
                - message: has a key that no label can have; look for a stray quote
                    mark or space
                  rule: self.all(key, key.matches('^([a-z0-9]([-.a-z0-9]*[a-z0-9])?/)?[a-zA-Z0-9]([-_.a-zA-Z0-9]{0,61}[a-zA-Z0-9])?$'))
              configurationMode:
                description: 'daemon (default): after a boot, VFs return when the
                  agent starts. systemd: before the network manager and the kubelet
                  do.'
                enum:
                - daemon
                - systemd
                type: string
              devicePlugin:
                description: |-
                  Builtin (default): the agent advertises VFs. External: the stock sriov-network-device-plugin does.
                  DRA: the agent offers them to ResourceClaims.
                enum:
                - Builtin
                - External
                - DRA
                type: string
              disableDrain:
                description: Change VFs and reboot at once, under running pods and
                  with no pool limit.
                type: boolean
              disablePlugins:
                description: With mellanox, the firmware of Mellanox cards is neither
                  read nor changed.
                items:
                  description: PluginName names a vendor plugin of sriov-network-operator.
                  enum:
                  - mellanox
                  type: string
                maxItems: 16
                type: array
              drain:
                description: Rules for drains across the cluster, and for nodes in
                  no pool.
                properties:
                  evictUnmanaged:
                    description: As in a pool, for nodes in no pool.
                    type: boolean
                  history:
                    description: How long the drains that removed a pod are kept.
                    properties:
                      keepFor:
                        description: For how long, such as "720h" (the default, 30
                          days).
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration in h, m, s or ms, such as 720h
                          rule: self == "" || self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$')
                      keepPerNode:
                        description: How many for each node. The default is 10.
                        maximum: 1000
                        minimum: 1
                        type: integer
                    type: object
                  maxUnavailable:
                    anyOf:
                    - type: integer
                    - type: string
                    description: 'Most nodes in a drain at once across all pools:
                      a number, or a percentage of all Nodes. Unset is no limit.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a number from 0 to 1000000 without quotes,
                        or a percentage from 1% to 100%
                      rule: 'type(self) == int ? self >= 0 && self <= 1000000 : self.matches(''^(100|[1-9][0-9]?)%$'')'
                  onShortage:
                    description: As in a pool, for nodes in no pool.
                    enum:
                    - Hold
                    - Proceed
                    type: string
                  paused:
                    description: Start no new drain, in any pool or in none. Running
                      drains finish.
                    type: boolean
                  settle:
                    description: How long a policy, a pool, this config or a Node's
                      label must be gone before that changes a node, such as "1m"
                      (the default).
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration in h, m, s or ms, such as 1m or
                        90s
                      rule: self == "" || self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$')
                  unpooled:
                    description: Drain (default) drains the nodes in no pool one at
                      a time. Hold drains none of them.
                    enum:
                    - Drain
                    - Hold
                    type: string
                type: object
              enableInjector:
                description: Give a pod that names a network the requests for its
                  VFs. While no operator answers, such a pod is refused.
                type: boolean
              enableOperatorWebhook:
                description: An omitted policy priority is 99 instead of 0, and a
                  policy with numVfs 0 is refused. No webhook runs.
                type: boolean
              enableOvsOffload:
                description: Has no effect, as in sriov-network-operator.
                type: boolean
              featureGates:
                additionalProperties:
                  type: boolean
                description: Optional features by name. Switching on one that is not
                  supported is reported in the Ready condition.
                maxProperties: 64
                type: object
                x-kubernetes-validations:
                - message: a name may have at most 253 characters
                  rule: self.all(key, size(key) <= 253)
              logLevel:
                description: 0 logs at info level, 1 and 2 at debug level. Unset,
                  --log-level decides.
                maximum: 2
                minimum: 0
                type: integer
              trustedCNIPlugins:
                description: CNI plugins that networks outside the operator's namespace
                  may use with any setting. They run as root on the host.
                items:
                  maxLength: 253
                  type: string
                maxItems: 64
                type: array
              useCDI:
                description: Hand device nodes to pods through the Container Device
                  Interface, which the container runtime must honour.
                type: boolean
            type: object
          status:
            default:
              observedGeneration: -1
            description: What the operator made of them.
            properties:
              conditions:
                description: |-
                  Ready: every setting is in force. SingleNode: exactly one node is managed. DrainDisabled: disableDrain
                  is set; the reason says whether that hit changes in progress.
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
              injector:
                description: On or Off, once the injector is as enableInjector says.
                type: string
              managedNodes:
                description: Nodes that configDaemonNodeSelector selects.
                type: integer
              observedGeneration:
                description: The generation this status describes.
                format: int64
                type: integer
              operatorWebhook:
                description: Never filled.
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
# While no replica runs, pods that name a network cannot be created.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  namespace: "sriov-network-operator"
  name: sluice-operator
  labels:
    app.kubernetes.io/name: sluice
    app.kubernetes.io/component: operator
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: sluice
      app.kubernetes.io/component: operator
---
# RBAC cannot confine a token to its own node. The admission policy of the same name does.
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: "sriov-network-operator"
  name: sluice-agent
  labels:
    app.kubernetes.io/name: sluice
    app.kubernetes.io/component: agent
---
# For the CNI installer and the stock device plugin, which never call the API server.
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: "sriov-network-operator"
  name: sluice-operand
  labels:
    app.kubernetes.io/name: sluice
    app.kubernetes.io/component: operand
automountServiceAccountToken: false
---
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: "sriov-network-operator"
  name: sluice-operator
  labels:
    app.kubernetes.io/name: sluice
    app.kubernetes.io/component: operator
---
# And this, with the injector's certificate.
apiVersion: v1
kind: Secret
metadata:
  namespace: "sriov-network-operator"
  name: sluice-injector
  labels:
    app.kubernetes.io/name: sluice
    app.kubernetes.io/component: injector
type: Opaque
---
# The variables that configDaemonEnvVars may override.
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: "sriov-network-operator"
  name: sluice-agent
  labels:
    app.kubernetes.io/name: sluice
    app.kubernetes.io/component: agent
data: {"USE_EXTERNAL_DRAINER":"false"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sluice-agent
  labels:
    app.kubernetes.io/name: sluice
    app.kubernetes.io/component: agent
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  # A pod may hold a VF through any driver's claim. Under devicePlugin: DRA the agent publishes slices of its own.
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get]}
  - {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [get, list, watch, create, update, delete]}
  # To check who asks for the VFs' counters.
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  # An agent that is stopped asks whether that is an uninstall.
  - {apiGroups: [""], resources: [namespaces], resourceNames: ["sriov-network-operator"], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sluice-operator
  labels:
    app.kubernetes.io/name: sluice
    app.kubernetes.io/component: operator
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch]}
  - {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}
  # delete is for onTimeout: Force, and for restarting the stock device plugin.
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, delete]}
  - {apiGroups: [""], resources: [pods/eviction, events], verbs: [create]}
  # kubectl's drain library reads the owner of each DaemonSet pod when it lists a node before a reboot.
  - {apiGroups: [apps], resources: [daemonsets], verbs: [get]}
  # A stage waits for as many Ready pods as a workload asks for.
  - {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets], verbs: [list, watch]}
  # A volume says which nodes an evicted pod could move to.
  - {apiGroups: [""], resources: [persistentvolumes], verbs: [list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get, list, watch]}
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, list, watch]}
  - apiGroups: [sriovnetwork.openshift.io]
    resources: [sriovnetworks, sriovibnetworks, ovsnetworks]
    verbs: [get, list, watch, patch]
  - apiGroups: [sriovnetwork.openshift.io]
    resources: [sriovnetworks/status, sriovibnetworks/status, ovsnetworks/status]
    verbs: [patch]
  - apiGroups: [k8s.cni.cncf.io]
    resources: [network-attachment-definitions]
    verbs: [get, list, watch, create, update, delete]
  # The admission policy of the same name confines what it writes there.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [sluice-injector]
    verbs: [get, list, watch, update]
  # One for each resource, under devicePlugin: DRA. The admission policy of the same name keeps it from other drivers' classes.
  - {apiGroups: [resource.k8s.io], resources: [deviceclasses], verbs: [list, watch, create, update, delete]}
  # These kinds exist only on OpenShift.
  - {apiGroups: [machineconfiguration.openshift.io], resources: [machineconfigs], verbs: [get, list, watch]}
  - {apiGroups: [machineconfiguration.openshift.io], resources: [machineconfigpools], verbs: [get, list, watch, patch]}
---
# For people. Nothing is bound to these two.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sluice-view
  labels:
    app.kubernetes.io/name: sluice
    app.kubernetes.io/component: view
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - {apiGroups: [sriovnetwork.openshift.io], resources: ["*"], verbs: [get, list, watch]}
---
# All that kubectl sluice reads.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sluice-plugin
  labels:
    app.kubernetes.io/name: sluice
    app.kubernetes.io/component: plugin
rules:
  - {apiGroups: [sriovnetwork.openshift.io], resources: ["*"], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
  - {apiGroups: [""], resources: [pods, persistentvolumes], verbs: [list]}
  - {apiGroups: [apps], resources: [controllerrevisions], verbs: [list]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [sluice-promotions, sluice-slots, supported-nic-ids], verbs: [get, list, watch]}
  # For doctor. The logs and Events of a dump are not included.
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [sluice-operator], verbs: [get]}
  - {apiGroups: [apps], resources: [daemonsets], verbs: [list]}
  - {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: sluice-agent
  labels:
    app.kubernetes.io/name: sluice
    app.kubernetes.io/component: agent
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sluice-agent}
subjects:
  - {kind: ServiceAccount, namespace: "sriov-network-operator", name: sluice-agent}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: sluice-operator
  labels:
    app.kubernetes.io/name: sluice
    app.kubernetes.io/component: operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sluice-operator}
subjects:
  - {kind: ServiceAccount, namespace: "sriov-network-operator", name: sluice-operator}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: "sriov-network-operator"
  name: sluice-agent
  labels:
    app.kubernetes.io/name: sluice
    app.kubernetes.io/component: agent
rules:
  - {apiGroups: [sriovnetwork.openshift.io], resources: [sriovnetworknodestates], verbs: [get, list, watch, patch]}
  - {apiGroups: [sriovnetwork.openshift.io], resources: [sriovnetworknodestates/status], verbs: [update]}
  - {apiGroups: [sriovnetwork.openshift.io], resources: [sriovoperatorconfigs], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [supported-nic-ids], verbs: [get, list, watch]}
  - {apiGroups: [apps], resources: [daemonsets], resourceNames: [sluice-agent], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: "sriov-network-operator"
  name: sluice-operator
  labels:
    app.kubernetes.io/name: sluice
    app.kubernetes.io/component: operator
rules:
  - apiGroups: [sriovnetwork.openshift.io]
    resources: [sriovnetworknodepolicies, sriovnetworkpoolconfigs, sriovoperatorconfigs, sriovnodemaintenances]
    verbs: [get, list, watch]
  - apiGroups: [sriovnetwork.openshift.io]
    resources: [sriovnetworknodepolicies/status, sriovnetworkpoolconfigs/status, sriovoperatorconfigs/status, sriovnodemaintenances/status]
    verbs: [update]
  # To remove the finalizers that sriov-network-operator left.
  - apiGroups: [sriovnetwork.openshift.io]
    resources: [sriovnetworkpoolconfigs, sriovoperatorconfigs]
    verbs: [patch]
  - apiGroups: [sriovnetwork.openshift.io]
    resources: [sriovnetworknodestates, sriovnodedrains]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [sluice-injector]
    verbs: [get, list, watch, update]
  # To roll the agents when configDaemonEnvVars changes. The admission policy of the same name allows nothing else.
  - {apiGroups: [apps], resources: [daemonsets], resourceNames: [sluice-agent], verbs: [patch]}
  # The revisions of policies.
  - {apiGroups: [apps], resources: [controllerrevisions], verbs: [list, watch, create, update, delete]}
  # Each pool's slots, the agents' variables, and the stock device plugin's configuration.
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create, update, delete]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [sluice-operator], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: "sriov-network-operator"
  name: sluice-agent
  labels:
    app.kubernetes.io/name: sluice
    app.kubernetes.io/component: agent
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: sluice-agent}
subjects:
  - {kind: ServiceAccount, namespace: "sriov-network-operator", name: sluice-agent}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: "sriov-network-operator"
  name: sluice-operator
  labels:
    app.kubernetes.io/name: sluice
    app.kubernetes.io/component: operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: sluice-operator}
subjects:
  - {kind: ServiceAccount, namespace: "sriov-network-operator", name: sluice-operator}
---
apiVersion: v1
kind: Service
metadata:
  namespace: "sriov-network-operator"
  name: sluice-injector
  labels:
    app.kubernetes.io/name: sluice
    app.kubernetes.io/component: injector
spec:
  selector:
    app.kubernetes.io/name: sluice
    app.kubernetes.io/component: operator
  ports:
    # By name, so that in an upgrade no pod is called that does not have the port.
    - {name: injector, port: 9443, targetPort: injector}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  namespace: "sriov-network-operator"
  name: sluice-agent
  labels:
    app.kubernetes.io/name: sluice
    app.kubernetes.io/component: agent
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: sluice
      app.kubernetes.io/component: agent
  updateStrategy: {"rollingUpdate":{"maxUnavailable":"10%"},"type":"RollingUpdate"}
  template:
    metadata:
      labels: {"app.kubernetes.io/component":"agent","app.kubernetes.io/name":"sluice"}
      annotations: {"sriovnetwork.openshift.io/defaults-hash":"d3e94eb2a2c20c45"}
    spec:
      serviceAccountName: sluice-agent
      nodeSelector:
        sriovnetwork.openshift.io/agent: Enabled
      hostPID: true
      hostNetwork: true
      priorityClassName: system-node-critical
      tolerations: [{"operator":"Exists"}]
      imagePullSecrets: []
      containers:
        - name: agent
          image: "localhost/sluice:dev"
          imagePullPolicy: IfNotPresent
          command: [/usr/bin/sluice-agent]
          args:
            - --host-root=/host
            - --daemonset=sluice-agent
            - "--metadata-address=http://169.254.169.254"
            - "--kubelet-dir=/var/lib/kubelet"
            - --metrics-bind-address=127.0.0.1:9760
            - --exporter-bind-address=[$(NODE_IP)]:9110
            - --health-probe-bind-address=127.0.0.1:9761
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: NODE_IP
              valueFrom: {fieldRef: {fieldPath: status.hostIP}}
            - name: NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: "RESOURCE_PREFIX"
              value: "openshift.io"
          envFrom:
            - configMapRef: {name: sluice-agent}
            # The operator writes configDaemonEnvVars here.
            - configMapRef: {name: sluice-agent-env, optional: true}
          livenessProbe:
            httpGet: {"host":"127.0.0.1","path":"/healthz","port":9761}
            periodSeconds: 30
            timeoutSeconds: 20
            failureThreshold: 10
          readinessProbe:
            httpGet: {"host":"127.0.0.1","path":"/readyz","port":9761}
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 6
          resources: {"requests":{"cpu":"20m","memory":"64Mi"}}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            privileged: true
            runAsUser: 0
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: host, mountPath: /host, mountPropagation: HostToContainer}
      volumes:
        - name: host
          hostPath: {path: /, type: Directory}
---
# Apart from the agent, so that an image that cannot be pulled never keeps VFs from being restored.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  namespace: "sriov-network-operator"
  name: sluice-cni-installer
  labels:
    app.kubernetes.io/name: sluice
    app.kubernetes.io/component: cni-installer
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: sluice
      app.kubernetes.io/component: cni-installer
  updateStrategy: {"type":"RollingUpdate"}
  template:
    metadata:
      labels: {"app.kubernetes.io/component":"cni-installer","app.kubernetes.io/name":"sluice"}
    spec:
      serviceAccountName: sluice-operand
      nodeSelector:
        sriovnetwork.openshift.io/agent: Enabled
      terminationGracePeriodSeconds: 1
      hostNetwork: true
      priorityClassName: system-node-critical
      tolerations: [{"operator":"Exists"}]
      imagePullSecrets: []
      # Side by side and not in turn, so that an image that cannot be pulled holds up no other.
      containers:
        - name: ib-sriov-cni
          image: "ghcr.io/k8snetworkplumbingwg/ib-sriov-cni:v1.3.0"
          imagePullPolicy: IfNotPresent
          resources: {"requests":{"cpu":"1m","memory":"16Mi"}}
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [DAC_OVERRIDE]}
            seLinuxOptions: {type: spc_t}
          volumeMounts:
            - {name: cni, mountPath: /host/opt/cni/bin}
        - name: ovs-cni
          image: "ghcr.io/k8snetworkplumbingwg/ovs-cni-plugin:v0.37.0"
          imagePullPolicy: IfNotPresent
          # The other images' entry points copy their plugin and then sleep. A program that is running can only be replaced by a rename.
          command:
            - /bin/sh
            - -ec
            - |
              cd /host/opt/cni/bin
              for program in ovs ovs-mirror-producer ovs-mirror-consumer; do
                cp -f "/$program" ".$program.new"
                mv -f ".$program.new" "$program"
              done
              exec sleep 2147483647
          resources: {"requests":{"cpu":"1m","memory":"16Mi"}}
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [DAC_OVERRIDE]}
            seLinuxOptions: {type: spc_t}
          volumeMounts:
            - {name: cni, mountPath: /host/opt/cni/bin}
        - name: rdma-cni
          image: "ghcr.io/k8snetworkplumbingwg/rdma-cni:v1.6.0"
          imagePullPolicy: IfNotPresent
          resources: {"requests":{"cpu":"1m","memory":"16Mi"}}
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [DAC_OVERRIDE]}
            seLinuxOptions: {type: spc_t}
          volumeMounts:
            - {name: cni, mountPath: /host/opt/cni/bin}
        - name: sriov-cni
          image: "ghcr.io/k8snetworkplumbingwg/sriov-cni:v2.10.0"
          imagePullPolicy: IfNotPresent
          resources: {"requests":{"cpu":"1m","memory":"16Mi"}}
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [DAC_OVERRIDE]}
            seLinuxOptions: {type: spc_t}
          volumeMounts:
            - {name: cni, mountPath: /host/opt/cni/bin}
      volumes:
        - name: cni
          hostPath: {path: "/opt/cni/bin", type: DirectoryOrCreate}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  namespace: "sriov-network-operator"
  name: sluice-operator
  labels:
    app.kubernetes.io/name: sluice
    app.kubernetes.io/component: operator
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: sluice
      app.kubernetes.io/component: operator
  strategy: {"type":"RollingUpdate"}
  template:
    metadata:
      labels: {"app.kubernetes.io/component":"operator","app.kubernetes.io/name":"sluice"}
    spec:
      serviceAccountName: sluice-operator
      priorityClassName: system-cluster-critical
      imagePullSecrets: []
      nodeSelector: {"kubernetes.io/os":"linux"}
      tolerations:
        - effect: NoSchedule
          key: node-role.kubernetes.io/control-plane
          operator: Exists
        - effect: NoSchedule
          key: node-role.kubernetes.io/master
          operator: Exists
        # Should the cordoned node be the only one, only an operator on it could lift the cordon.
        - {key: node.kubernetes.io/unschedulable, operator: Exists, effect: NoSchedule}
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 50
              preference:
                matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: sluice
                    app.kubernetes.io/component: operator
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: operator
          image: "localhost/sluice:dev"
          imagePullPolicy: IfNotPresent
          command: [/usr/bin/sluice-operator]
          args:
            - "--metrics-bind-address=:8080"
            - --health-probe-bind-address=:8081
            - --name=sluice
            - --injector-bind-address=:9443
          env:
            - name: NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: "CLUSTER_TYPE"
              value: "kubernetes"
            - name: "RESOURCE_PREFIX"
              value: "openshift.io"
            - name: "STALE_NODE_STATE_CLEANUP_DELAY_MINUTES"
              value: "30"
          ports:
            - {name: probes, containerPort: 8081}
            - {name: injector, containerPort: 9443}
            - {name: metrics, containerPort: 8080}
          livenessProbe:
            httpGet: {"path":"/healthz","port":"probes"}
            periodSeconds: 30
            timeoutSeconds: 20
            failureThreshold: 10
          readinessProbe:
            httpGet: {"path":"/readyz","port":"probes"}
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 6
          # Go on answering until the API servers have heard that this pod is leaving its Service.
          lifecycle: {preStop: {sleep: {seconds: 5}}}
          resources: {"requests":{"cpu":"50m","memory":"128Mi"}}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
# The operator fills this in while the SriovOperatorConfig has enableInjector.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: sluice-injector
  labels:
    app.kubernetes.io/name: sluice
    app.kubernetes.io/component: injector
  annotations:
    # Otherwise AKS edits the namespace selector, and the operator edits it back, for ever.
    admissions.enforcer/disabled: "true"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: sluice-agent
  labels:
    app.kubernetes.io/name: sluice
    app.kubernetes.io/component: agent
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes]}
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [events]}
      - {apiGroups: [resource.k8s.io], apiVersions: [v1], operations: [CREATE, UPDATE, DELETE], resources: [resourceslices]}
      - apiGroups: [sriovnetwork.openshift.io]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [sriovnetworknodestates, sriovnetworknodestates/status]
  matchConditions:
    - name: agent
      expression: request.userInfo.username == 'system:serviceaccount:sriov-network-operator:sluice-agent'
  variables:
    - name: node
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')
    - name: isEvent
      expression: request.resource.resource == 'events'
    - name: isSlice
      expression: request.resource.resource == 'resourceslices'
    # A slice's node and driver cannot change.
    - name: slice
      expression: "dyn(request.operation == 'DELETE' ? oldObject : object).spec"
    # The API server itself keeps a write to the status from changing anything else.
    - name: isEdit
      expression: "!variables.isEvent && !variables.isSlice && request.?subResource.orValue('') == ''"
    - name: writable
      expression: >-
        request.resource.resource == 'nodes' ? ['sriovnetwork.openshift.io/state'] :
        ['sriovnetwork.openshift.io/desired-state', 'sriovnetwork.openshift.io/retry', 'sriovnetwork.openshift.io/use-external-drainer']
    - name: before
      expression: oldObject.metadata.?annotations.orValue({})
    - name: after
      expression: object.metadata.?annotations.orValue({})
  validations:
    - expression: >-
        variables.isEvent ? object.involvedObject.?kind.orValue('') == 'Node' && object.involvedObject.?name == optional.ofNonZeroValue(variables.node) && variables.node != ''
        : variables.isSlice ? variables.slice.?nodeName == optional.of(variables.node) && variables.slice.pool.name == variables.node &&
        variables.slice.driver == 'sluice.sriovnetwork.openshift.io'
        : request.name == variables.node
      reason: Forbidden
      messageExpression: >-
        variables.node == '' ? "an agent's token must name its node, as a token that the kubelet mounts does"
        : 'the agent of ' + variables.node + ' may write only about its own node'
    - expression: >-
        !variables.isEdit || object.?spec.orValue({}) == oldObject.?spec.orValue({}) &&
        object.metadata.?labels == oldObject.metadata.?labels &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
        variables.after.all(key, key in variables.writable || key in variables.before && variables.before[key] == variables.after[key]) &&
        variables.before.all(key, key in variables.writable || key in variables.after)
      reason: Forbidden
      messageExpression: "'an agent may change nothing here but the annotations ' + variables.writable.join(', ')"
---
# The rules that need an object's name or the operator's namespace, or that would keep a stored object from being deleted.
# All others are in the CRDs.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: sluice-placement
  labels:
    app.kubernetes.io/name: sluice
    app.kubernetes.io/component: placement
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [sriovnetwork.openshift.io], apiVersions: [v1], operations: [CREATE], resources: [sriovoperatorconfigs]}
      - apiGroups: [sriovnetwork.openshift.io]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [sriovnetworknodepolicies, sriovnetworks, sriovibnetworks, ovsnetworks]
  variables:
    - name: target
      expression: object.?spec.?networkNamespace.orValue('')
  validations:
    - expression: request.kind.kind != 'SriovOperatorConfig' || object.metadata.name == 'default' && request.namespace == 'sriov-network-operator'
      message: the only SriovOperatorConfig is the one named default in the namespace sriov-network-operator; edit that one
    # What is already stored passes the next two, so that it can still be edited and deleted.
    - expression: request.kind.kind == 'SriovOperatorConfig' || has(object.spec) || oldObject != null && !has(oldObject.spec)
      message: "spec: is required; check its indentation"
    - expression: >-
        request.namespace == 'sriov-network-operator' || variables.target in ['', request.namespace] ||
        oldObject != null && oldObject.?spec.?networkNamespace.orValue('') == variables.target
      message: "spec.networkNamespace: only a network in the namespace sriov-network-operator may name another namespace; remove the field"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: sluice-warnings
  labels:
    app.kubernetes.io/name: sluice
    app.kubernetes.io/component: warnings
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - apiGroups: [sriovnetwork.openshift.io]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [sriovnetworknodepolicies, sriovnetworkpoolconfigs, sriovoperatorconfigs, sriovnodemaintenances]
  validations:
    - expression: request.namespace == 'sriov-network-operator'
      message: this object has no effect outside the namespace sriov-network-operator
    # The API server has dropped such a label by now. Only kubectl apply's copy of the file still shows it.
    - expression: >-
        !object.metadata.?annotations[?'kubectl.kubernetes.io/last-applied-configuration'].orValue('')
        .matches('"(nodeSelector|configDaemonNodeSelector|matchLabels)":[{][^{}]*":null')
      message: a label with no value is dropped from the node selector, which then selects more nodes; write "" for an empty value
    - expression: request.kind.kind != 'SriovNetworkNodePolicy' || object.metadata.name != 'default'
      message: a policy named default is ignored; give it another name
    - expression: "!object.?spec.?disableDrain.orValue(false)"
      message: with disableDrain, VFs change and nodes reboot under running pods, on every node at once
---
# RBAC lets the operator write some objects with which it could otherwise take the cluster over. This says what it may put there.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: sluice-operator
  labels:
    app.kubernetes.io/name: sluice
    app.kubernetes.io/component: operator
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [admissionregistration.k8s.io], apiVersions: [v1], operations: [UPDATE], resources: [mutatingwebhookconfigurations]}
      - {apiGroups: [apps], apiVersions: [v1], operations: [UPDATE], resources: [daemonsets]}
      - {apiGroups: [resource.k8s.io], apiVersions: [v1], operations: [UPDATE, DELETE], resources: [deviceclasses]}
  matchConditions:
    - name: operator
      expression: request.userInfo.username == 'system:serviceaccount:sriov-network-operator:sluice-operator'
  variables:
    - name: webhooks
      expression: "request.resource.resource == 'mutatingwebhookconfigurations' ? dyn(object).?webhooks.orValue([]) : []"
    - name: before
      expression: dyn(oldObject).spec
    - name: after
      expression: dyn(object).spec
    - name: hash
      expression: "'sriovnetwork.openshift.io/env-hash'"
  validations:
    - expression: >-
        request.resource.resource != 'deviceclasses' ||
        oldObject.metadata.?labels[?'app.kubernetes.io/managed-by'] == optional.of('sluice')
      reason: Forbidden
      message: the operator may change only its own DeviceClasses
    - expression: >-
        variables.webhooks.all(webhook, webhook.?rules.orValue([]).all(rule,
        rule.operations == ['CREATE'] && rule.apiGroups == [''] && rule.resources == ['pods']))
      reason: Forbidden
      message: the injector may be called only for the creation of pods
    - expression: >-
        variables.webhooks.all(webhook, webhook.?namespaceSelector.?matchExpressions.orValue([]).exists(e,
        e.key == 'kubernetes.io/metadata.name' && e.operator == 'NotIn' && ['kube-system', 'sriov-network-operator'].all(n, n in e.values)))
      reason: Forbidden
      message: the injector may not be called for kube-system or the operator's namespace
    - expression: >-
        variables.webhooks.all(webhook, has(webhook.clientConfig.service) &&
        webhook.clientConfig.service.namespace == 'sriov-network-operator' && webhook.clientConfig.service.name == 'sluice-injector')
      reason: Forbidden
      message: the injector may be called only at its own Service
    - expression: >-
        request.resource.resource != 'daemonsets' ||
        variables.after.template.spec == variables.before.template.spec &&
        variables.after.template.metadata.labels == variables.before.template.metadata.labels &&
        variables.after.updateStrategy == variables.before.updateStrategy &&
        variables.after.template.metadata.?annotations.orValue({}).transformMap(key, value, key != variables.hash, value) ==
        variables.before.template.metadata.?annotations.orValue({}).transformMap(key, value, key != variables.hash, value)
      reason: Forbidden
      message: the operator may only roll the agents, and change nothing of their pods
    - expression: >-
        request.operation == 'DELETE' ||
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers
      reason: Forbidden
      message: the operator may not change when this object is deleted
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: sluice-agent
  labels:
    app.kubernetes.io/name: sluice
    app.kubernetes.io/component: agent
spec:
  policyName: sluice-agent
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: sluice-placement
  labels:
    app.kubernetes.io/name: sluice
    app.kubernetes.io/component: placement
spec:
  policyName: sluice-placement
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: sluice-warnings
  labels:
    app.kubernetes.io/name: sluice
    app.kubernetes.io/component: warnings
spec:
  policyName: sluice-warnings
  validationActions: [Warn]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: sluice-operator
  labels:
    app.kubernetes.io/name: sluice
    app.kubernetes.io/component: operator
spec:
  policyName: sluice-operator
  validationActions: [Deny]
