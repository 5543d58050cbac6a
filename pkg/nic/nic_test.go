package nic_test

import (
	"errors"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sriov-sluice/sluice/pkg/nic"
	"github.com/sriov-sluice/sluice/test/sim/simhost"
)

// These run on a fake clock. What a real kernel can show is in test/contract.

func TestVFsThatAppearOver25SecondsAreAllAwaited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const count = 64
		host := simhost.New(simhost.Config{Cards: []simhost.Card{{Name: "pf", LinkDelay: 25 * time.Second / count}}})
		cards, pf := nic.NewHost(host.Kernel(), nic.DefaultPatience()), simhost.Address(0)
		if err := cards.SetNumVFs(t.Context(), pf, count); err != nil {
			t.Fatal(err)
		}
		if last := cards.Read(t.Context(), pf).VFs[count-1]; last.Link.Name != "" || last.Elsewhere {
			t.Fatalf("a VF that has yet to appear reads as %+v", last)
		}
		for vf := count - 1; vf >= 0; vf-- {
			if err := cards.SetVFMTU(t.Context(), pf, vf, 1400); err != nil || host.PF(0).VFs[vf].MTU != 1400 {
				t.Fatalf("VF %d: %v", vf, err)
			}
		}
	})
}

func TestTheDeadlineGrowsWithTheCount(t *testing.T) {
	for count, want := range map[int]error{2: nic.ErrHung, 64: nil} {
		synctest.Test(t, func(t *testing.T) {
			host := simhost.New(simhost.Config{Cards: []simhost.Card{{Name: "pf"}, {Name: "other"}}})
			host.Intercept(func(op simhost.Op) error {
				if op.Write && strings.Contains(op.What, "sriov_numvfs") {
					time.Sleep(time.Minute)
				}
				return nil
			})
			cards, pf := nic.NewHost(host.Kernel(), nic.DefaultPatience()), simhost.Address(0)
			if err := cards.SetNumVFs(t.Context(), pf, count); !errors.Is(err, want) {
				t.Errorf("%d VFs in a minute: %v, want %v", count, err, want)
			}
			// A call that hangs keeps every other off its PF, and off no other.
			if err := cards.SetUp(t.Context(), pf); !errors.Is(err, want) {
				t.Errorf("the next write: %v, want %v", err, want)
			}
			if pfs, err := cards.Discover(t.Context()); err != nil || !errors.Is(pfs[0].Err, want) || pfs[1].Err != nil {
				t.Errorf("found %+v, %v", pfs, err)
			}
			time.Sleep(time.Minute)
			if card := cards.Read(t.Context(), pf); len(card.VFs) != count {
				t.Errorf("once the write has returned: %+v", card)
			}
		})
	}
}

func TestARefusalDuringAResetIsWaitedOutButNotForEver(t *testing.T) {
	for reset, want := range map[time.Duration]error{3 * time.Second: nil, time.Hour: syscall.EAGAIN} {
		synctest.Test(t, func(t *testing.T) {
			host := simhost.New(simhost.Config{Cards: []simhost.Card{{Name: "pf"}}})
			over := time.Now().Add(reset)
			host.Intercept(func(op simhost.Op) error {
				if op.Write && strings.HasPrefix(op.What, "adminmac") && time.Now().Before(over) {
					return syscall.EAGAIN
				}
				return nil
			})
			cards, pf := nic.NewHost(host.Kernel(), nic.DefaultPatience()), simhost.Address(0)
			err := errors.Join(cards.SetNumVFs(t.Context(), pf, 1), cards.PinMAC(t.Context(), pf, 0))
			if pinned := host.PF(0).VFs[0].AdminMAC != nic.NoMAC; !errors.Is(err, want) || pinned != (want == nil) {
				t.Errorf("with a reset of %s: %v, pinned: %v", reset, err, pinned)
			}
		})
	}
}
