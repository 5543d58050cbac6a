package policy

import (
	"fmt"
	"time"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/conditions"
	"github.com/sriov-sluice/sluice/pkg/prose"
)

// InjectorWarning is what people must know before they leave upstream's resource injector behind.
const InjectorWarning = "Nothing adds VF requests to pods from their network annotations: " +
	"a pod that relies on the resource injector will come back without a VF. Add the resource to its limits."

// UnsupportedSettings names the settings of a SriovOperatorConfig that are not acted on.
func UnsupportedSettings(spec *sriovv1.SriovOperatorConfigSpec) []string {
	var fields []string
	add := func(set bool, field string) {
		if set {
			fields = append(fields, "spec."+field)
		}
	}
	add(spec.EnableInjector, "enableInjector")
	add(spec.ConfigurationMode == "systemd", "configurationMode systemd")
	add(spec.UseCDI, "useCDI")
	add(spec.EnableOvsOffload, "enableOvsOffload")
	add(len(spec.ConfigDaemonEnvVars) > 0, "configDaemonEnvVars")
	// parallelNicConfig and blockDevicePluginUntilConfigured describe what happens anyway.
	for _, gate := range []string{"manageSoftwareBridges", "mellanoxFirmwareReset", "metricsExporter", "resourceInjectorMatchCondition"} {
		add(spec.FeatureGates[gate], "featureGates."+gate)
	}
	return fields
}

// ConfigStatus is the status of a SriovOperatorConfig that selects that many nodes.
func ConfigStatus(config *sriovv1.SriovOperatorConfig, managed int, schemaProblem string, now time.Time) sriovv1.SriovOperatorConfigStatus {
	status := sriovv1.SriovOperatorConfigStatus{ObservedGeneration: config.Generation}
	if config.Name != sriovv1.DefaultName {
		status.Conditions = conditions.Set(config.Status.Conditions, config.Generation, now,
			conditions.False(sriovv1.ConditionReady, sriovv1.ReasonIgnored, `Only the SriovOperatorConfig named "default" counts.`))
		return status
	}

	ready := conditions.True(sriovv1.ConditionReady, sriovv1.ReasonConfigReady, "Every setting is in force.")
	if unsupported := UnsupportedSettings(&config.Spec); schemaProblem != "" {
		ready = conditions.False(sriovv1.ConditionReady, sriovv1.ReasonSchemaOutdated, schemaProblem)
	} else if len(unsupported) > 0 {
		message := fmt.Sprintf("Not supported, and not acted on: %s. The other settings are in force.", prose.All(unsupported))
		if config.Spec.EnableInjector {
			message += " " + InjectorWarning
		}
		ready = conditions.False(sriovv1.ConditionReady, sriovv1.ReasonUnsupported, message)
	}
	single := conditions.False(sriovv1.ConditionSingleNode, sriovv1.ReasonNotOneNode, fmt.Sprintf("%s are managed.", prose.Count(managed, "node")))
	if managed == 1 {
		single = conditions.True(sriovv1.ConditionSingleNode, sriovv1.ReasonOneNode,
			"One node is managed, so evicted pods may have nowhere to go, and a PodDisruptionBudget can block its drain for good. "+
				"If that happens, either set disableDrain here, which changes VFs under running pods, "+
				"or give the node a pool with drain.onTimeout: Force, which deletes the pods first.")
	}
	status.ManagedNodes = managed
	status.Conditions = conditions.Set(config.Status.Conditions, config.Generation, now, ready, single)
	return status
}
