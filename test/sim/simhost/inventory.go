package simhost

import (
	"cmp"
	"maps"
)

// PFsByAddress returns the condition of every card.
func (h *Host) PFsByAddress() map[string]PF {
	pfs := map[string]PF{}
	for i, card := range h.config.Cards {
		pfs[cmp.Or(card.Address, Address(i))] = h.PF(i)
	}
	return pfs
}

// WrittenFiles returns the files that programs have left on the machine, by path.
func (h *Host) WrittenFiles() map[string][]byte {
	h.mu.Lock()
	defer h.mu.Unlock()
	return maps.Clone(h.files)
}
