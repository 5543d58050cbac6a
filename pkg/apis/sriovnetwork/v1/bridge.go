package v1

// Bridge asks for a software bridge on each selected PF.
type Bridge struct {
	// An Open vSwitch bridge.
	OVS *OVSConfig `json:"ovs,omitempty"`
}

// OVSConfig describes an Open vSwitch bridge and its uplink.
type OVSConfig struct {
	// Columns of the OVSDB Bridge table.
	// +kubebuilder:validation:XValidation:rule=`!has(self.externalIDs) || self.externalIDs.all(key, size(key) <= 253 && size(self.externalIDs[key]) <= 4096)`,message=`a key may have at most 253 characters, and a value 4096`,fieldPath=".externalIDs"
	// +kubebuilder:validation:XValidation:rule=`!has(self.otherConfig) || self.otherConfig.all(key, size(key) <= 253 && size(self.otherConfig[key]) <= 4096)`,message=`a key may have at most 253 characters, and a value 4096`,fieldPath=".otherConfig"
	Bridge OVSBridgeConfig `json:"bridge,omitzero"`
	// The PF's port on the bridge.
	Uplink OVSUplinkConfig `json:"uplink,omitzero"`
}

// OVSBridgeConfig holds columns of the OVSDB Bridge table.
type OVSBridgeConfig struct {
	// The datapath_type column.
	// +kubebuilder:validation:MaxLength=253
	DatapathType string `json:"datapathType,omitempty"`
	// The external_ids column.
	// +kubebuilder:validation:MaxProperties=256
	ExternalIDs map[string]string `json:"externalIDs,omitempty"`
	// The other_config column.
	// +kubebuilder:validation:MaxProperties=256
	OtherConfig map[string]string `json:"otherConfig,omitempty"`
	// The fail_mode column.
	// +kubebuilder:validation:Enum=secure;standalone
	FailMode string `json:"failMode,omitempty"`
}

// OVSUplinkConfig describes a PF's port on a bridge.
type OVSUplinkConfig struct {
	// Columns of the OVSDB Interface table.
	// +kubebuilder:validation:XValidation:rule=`!has(self.options) || self.options.all(key, size(key) <= 253 && size(self.options[key]) <= 4096)`,message=`a key may have at most 253 characters, and a value 4096`,fieldPath=".options"
	// +kubebuilder:validation:XValidation:rule=`!has(self.externalIDs) || self.externalIDs.all(key, size(key) <= 253 && size(self.externalIDs[key]) <= 4096)`,message=`a key may have at most 253 characters, and a value 4096`,fieldPath=".externalIDs"
	// +kubebuilder:validation:XValidation:rule=`!has(self.otherConfig) || self.otherConfig.all(key, size(key) <= 253 && size(self.otherConfig[key]) <= 4096)`,message=`a key may have at most 253 characters, and a value 4096`,fieldPath=".otherConfig"
	Interface OVSInterfaceConfig `json:"interface,omitzero"`
}

// OVSInterfaceConfig holds columns of the OVSDB Interface table.
type OVSInterfaceConfig struct {
	// The type column.
	// +kubebuilder:validation:MaxLength=253
	Type string `json:"type,omitempty"`
	// The options column.
	// +kubebuilder:validation:MaxProperties=256
	Options map[string]string `json:"options,omitempty"`
	// The external_ids column.
	// +kubebuilder:validation:MaxProperties=256
	ExternalIDs map[string]string `json:"externalIDs,omitempty"`
	// The other_config column.
	// +kubebuilder:validation:MaxProperties=256
	OtherConfig map[string]string `json:"otherConfig,omitempty"`
	// The mtu_request column.
	MTURequest *int `json:"mtuRequest,omitempty"`
}

// Bridges lists a node's software bridges.
type Bridges struct {
	// Open vSwitch bridges.
	OVS []OVSBridge `json:"ovs,omitempty"`
}

// OVSBridge is one Open vSwitch bridge of a node.
type OVSBridge struct {
	// Name of the bridge.
	// +required
	Name string `json:"name"`
	// Columns of the OVSDB Bridge table.
	Bridge OVSBridgeConfig `json:"bridge,omitzero"`
	// The PF on the bridge; one item.
	Uplinks []OVSUplink `json:"uplinks,omitempty"`
}

// OVSUplink is a PF on a bridge.
type OVSUplink struct {
	// PCI address of the PF.
	// +required
	PciAddress string `json:"pciAddress"`
	// Name of the PF.
	Name string `json:"name,omitempty"`
	// Columns of the OVSDB Interface table.
	Interface OVSInterfaceConfig `json:"interface,omitzero"`
}
