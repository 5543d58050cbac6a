package policy

import (
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
)

func TestASettingThatIsNotActedOnIsNamed(t *testing.T) {
	for field, spec := range map[string]sriovv1.SriovOperatorConfigSpec{
		"configurationMode systemd":          {ConfigurationMode: "systemd"},
		"come back without a VF":             {EnableInjector: true},
		"useCDI":                             {UseCDI: true},
		"featureGates.manageSoftwareBridges": {FeatureGates: map[string]bool{"manageSoftwareBridges": true, "parallelNicConfig": true}},
	} {
		config := &sriovv1.SriovOperatorConfig{Spec: spec}
		config.Name = sriovv1.DefaultName
		ready := meta.FindStatusCondition(ConfigStatus(config, 2, "", time.Now()).Conditions, sriovv1.ConditionReady)
		if ready.Reason != sriovv1.ReasonUnsupported || !strings.Contains(ready.Message, field) || strings.Contains(ready.Message, "parallel") {
			t.Errorf("%s: %+v", field, ready)
		}
	}
}
