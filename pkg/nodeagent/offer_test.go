package nodeagent

import (
	"testing"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/nic"
	"github.com/sriov-sluice/sluice/pkg/nodeagent/host"
	"github.com/sriov-sluice/sluice/pkg/nodeagent/internal/deviceplugin"
	"github.com/sriov-sluice/sluice/test/sim/simhost"
)

func TestAnOfferHasNUMAHintsAndNoVFThatLacksItsRDMADevice(t *testing.T) {
	pf := simhost.Address(0)
	cards := nic.NewHost(simhost.New(simhost.Config{Cards: []simhost.Card{{Name: "pf", NUMANode: 1}}}).Kernel(), nic.DefaultPatience())
	if err := cards.SetNumVFs(t.Context(), pf, 3); err != nil {
		t.Fatal(err)
	}
	card := cards.Read(t.Context(), pf)
	status := statusOf(card)
	status.Record = &sriovv1.InterfaceRecord{Applied: &sriovv1.Interface{VfGroups: []sriovv1.VfGroup{
		{ResourceName: "hinted", VfRange: "0-0"}, {ResourceName: "anywhere", VfRange: "1-1", ExcludeTopology: true}, {ResourceName: "rdma", VfRange: "2-2", IsRdma: true},
	}}}
	a := &agent{Config: Config{ResourcePrefix: "p", Cards: cards}, cards: map[string]nic.PF{pf: card}, memory: &host.Memory{}}

	offer := deviceplugin.Offer{}
	problem := a.offerPF(offer, &status, nil)
	if hinted, anywhere := offer["p/hinted"][0], offer["p/anywhere"][0]; hinted.NUMANode != 1 || anywhere.NUMANode != -1 || !hinted.Healthy || !anywhere.Healthy {
		t.Errorf("the offer is %+v", offer)
	}
	if offer["p/rdma"][0].Healthy || problem == nil {
		t.Errorf("a VF with no RDMA device is offered as %+v, with the problem %+v", offer["p/rdma"], problem)
	}
}
